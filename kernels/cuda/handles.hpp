#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <source_location>
#include <stdexcept>
#include <type_traits>
#include <vector>

namespace tilecast {

class OutOfDeviceMemory : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Throws unless the call succeeded.
void check(cudaError_t status, std::source_location where = std::source_location::current());

template <auto Destroy>
struct Destroyer {
  void operator()(auto* handle) const { Destroy(handle); }
};

/// Owns a handle of any of NVIDIA's libraries.
template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

/// A plain allocation of device memory.
class DeviceBuffer {
 public:
  DeviceBuffer() = default;
  explicit DeviceBuffer(std::size_t bytes);

  void* data() const { return memory_.get(); }
  std::size_t bytes() const { return memory_ ? bytes_ : 0; }

 private:
  Owned<void*, cudaFree> memory_;
  std::size_t bytes_ = 0;
};

/// Copies values from the device once the stream's work is done.
template <class Value>
std::vector<Value> download(cudaStream_t stream, const void* source, std::size_t count) {
  std::vector<Value> values(count);
  check(cudaMemcpyAsync(values.data(), source, count * sizeof(Value), cudaMemcpyDeviceToHost, stream));
  check(cudaStreamSynchronize(stream));
  return values;
}

}  // namespace tilecast
