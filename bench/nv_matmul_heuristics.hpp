// NVIDIA's nvMatmulHeuristics 0.1, loaded while the benchmark runs. The types and numbers restate its C interface.
#pragma once

#include <dlfcn.h>

#include <array>
#include <cstdint>
#include <stdexcept>
#include <string>

namespace tilecast {

class NvMatmulHeuristics {
 public:
  struct Problem {
    std::uint32_t m = 0;
    std::uint32_t n = 0;
    std::uint32_t k = 0;
    std::uint32_t batch = 1;
    std::uint8_t layout = 0;  ///< nn, nt, tn or tt
  };

  struct Kernel {
    std::array<std::uint16_t, 3> tile{};
    std::array<std::uint16_t, 3> warp_tile{};
    std::array<std::uint16_t, 3> instruction{};
    std::uint16_t splits = 0;
    std::uint8_t stages = 0;
    std::uint8_t swizzle = 0;
    std::uint8_t order = 0;
    std::array<std::uint8_t, 2> cluster{};
  };

  enum Target { generic = 0, triton = 3, cutlass3 = 4 };
  enum Flags : unsigned { no_flags = 0, refined = 4, autotuned = 8 };

  /// For an H100 SXM and 16-bit operands. It needs no GPU. It stays loaded, since its `Destroy` crashes on a machine
  /// without a CUDA driver.
  explicit NvMatmulHeuristics(const std::string& path) : library_(dlopen(path.c_str(), RTLD_NOW)) {
    constexpr int h100_sxm = 9000;
    if (library_ == nullptr) throw std::runtime_error(dlerror());
    if (find<unsigned()>("GetVersionMajor")() != 0 || find<unsigned()>("GetVersionMinor")() != 1)
      throw std::runtime_error("the benchmark knows only version 0.1 of nvMatmulHeuristics");
    check(find<int(void**)>("Create")(&handle_));
    check(find<int(void**)>("HardwareDescriptorCreate")(&gpu_));
    check(find<int(void*, int)>("HardwareDescriptorSetPredefinedGpu")(gpu_, h100_sxm));
    pick_ = find<Pick>("GetGemmConfig");
    estimate_ = find<Estimate>("EstimateRuntime");
  }

  /// The timings that it ships with, as far as it has any. Its header asks for them before `autotuned`.
  void load_discovery(Target target) {
    for (int layout = 0; layout < 4; ++layout)
      find<int(void*, const char*, int, int, void*)>("LoadInternalDiscoverySet")(handle_, precision, target, layout,
                                                                                 gpu_);
  }

  Kernel pick(const Problem& problem, Target target, Flags flags) const {
    Kernel kernel;
    if (pick_(handle_, precision, flags, target, &problem, &kernel, 1, gpu_) == 0)
      throw std::runtime_error("nvMatmulHeuristics has no kernel for a shape");
    return kernel;
  }

  double seconds(const Problem& problem, const Kernel& kernel, Target target) const {
    return estimate_(handle_, precision, target, &problem, &kernel, gpu_);
  }

 private:
  using Pick = unsigned(void*, const char*, unsigned, int, const Problem*, Kernel*, unsigned, void*);
  using Estimate = double(void*, const char*, int, const Problem*, const Kernel*, void*);
  static constexpr const char* precision = "HSH";

  template <typename Function>
  Function* find(const std::string& name) const {
    void* found = dlsym(library_, ("nvMatmulHeuristics" + name).c_str());
    if (found == nullptr) throw std::runtime_error("the library has no nvMatmulHeuristics" + name);
    return reinterpret_cast<Function*>(found);
  }

  static void check(int status) {
    if (status != 1) throw std::runtime_error("nvMatmulHeuristics fails with status " + std::to_string(status));
  }

  void* library_;
  void* handle_ = nullptr;
  void* gpu_ = nullptr;
  Pick* pick_ = nullptr;
  Estimate* estimate_ = nullptr;
};

}  // namespace tilecast
