#include "kernels/cuda/handles.hpp"

#include <string>
#include <string_view>

namespace tilecast {

void check(cudaError_t status, std::source_location where) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // an error that is not sticky must not surface again in a later call
  const std::string_view path = where.file_name();
  throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status) + " (" +
                           std::string(path.substr(path.rfind('/') + 1)) + ":" + std::to_string(where.line()) + ")");
}

DeviceBuffer::DeviceBuffer(std::size_t bytes) : bytes_(bytes) {
  void* memory = nullptr;
  const cudaError_t status = cudaMalloc(&memory, bytes);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    throw OutOfDeviceMemory("out of GPU memory: no room for a buffer of " + std::to_string(bytes >> 20) + " MiB");
  }
  check(status);
  memory_.reset(memory);
}

}  // namespace tilecast
