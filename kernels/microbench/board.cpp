#include "kernels/microbench/board.hpp"

#include <dlfcn.h>

#include <array>

#include "kernels/cuda/handles.hpp"

namespace tilecast {
namespace {

/// Whether the library has the function, and the call succeeded. Toolkits need not have NVML's header.
template <class... Arguments>
bool call(void* library, const char* name, Arguments... arguments) {
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  return function != nullptr && reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
}

}  // namespace

Board::Board() : library_(dlopen("libnvidia-ml.so.1", RTLD_NOW)), started_(call(library_, "nvmlInit_v2")) {
  std::array<char, 32> bus_id{};  // NVML numbers the devices differently from CUDA
  check(cudaDeviceGetPCIBusId(bus_id.data(), bus_id.size(), 0));
  if (started_ && !call(library_, "nvmlDeviceGetHandleByPciBusId_v2", bus_id.data(), &device_)) device_ = nullptr;
}

Board::~Board() {
  if (started_) call(library_, "nvmlShutdown");
  if (library_ != nullptr) dlclose(library_);
}

std::optional<double> Board::watts(const char* function) const {
  unsigned milliwatts = 0;
  if (device_ == nullptr || !call(library_, function, device_, &milliwatts)) return std::nullopt;
  return milliwatts / 1e3;
}

}  // namespace tilecast
