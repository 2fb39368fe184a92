#pragma once

#include "kernels/cuda/gpu.hpp"
#include "kernels/cuda/memory.hpp"
#include "kernels/cuda/timer.hpp"

namespace tilecast {

/// Everything that a request works with. It lives as long as the runner.
struct Testbed {
  Gpu gpu;
  CaseMemory memory{gpu};
  Timer timer{gpu};
};

}  // namespace tilecast
