#pragma once

#include <nlohmann/json.hpp>

#include "kernels/cuda/testbed.hpp"

// The microbenchmarks. Each returns an array of points, and leaves their meaning to validate/calibration.
namespace tilecast {

using Points = nlohmann::json;

Points query_properties(Testbed& testbed);
Points query_clusters(Testbed& testbed);
Points measure_launch(Testbed& testbed);

Points measure_dram(Testbed& testbed);
Points measure_l2(Testbed& testbed);
Points measure_l2_sharing(Testbed& testbed);

Points measure_latency(Testbed& testbed);
Points measure_l2_capacity(Testbed& testbed);
Points measure_l2_dirty(Testbed& testbed);
Points measure_streams(Testbed& testbed);

Points measure_rates(Testbed& testbed);
Points measure_burst_clock(Testbed& testbed);
Points measure_sustained_clock(Testbed& testbed);

inline Program memory_program() { return {"micro_memory.cu"}; }
std::vector<Program> load_programs(int compute_capability);

}  // namespace tilecast
