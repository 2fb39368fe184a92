#pragma once

#include <nlohmann/json_fwd.hpp>
#include <vector>

#include "kernels/cuda/testbed.hpp"

namespace tilecast {

/// Answers `{"request": "microbenchmark", "name": ...}` with the raw points of that benchmark (docs/calibration.md).
nlohmann::json run_microbenchmark(Testbed& testbed, const nlohmann::json& request);

/// Every program that the microbenchmarks run on a GPU of this compute capability.
std::vector<Program> microbenchmark_programs(int compute_capability);

}  // namespace tilecast
