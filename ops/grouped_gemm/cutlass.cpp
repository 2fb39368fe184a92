#include <algorithm>

#include "ops/grouped_gemm/lowering.hpp"
#include "ops/grouped_gemm/operator.hpp"

// CUTLASS's grouped GEMM, which also takes the types that Triton's lacks.
namespace tilecast {

Lowered lower_cutlass_grouped_gemm(const Request<GroupedGemmProblem>& request) {
  Fastest fastest(request.hardware);
  std::vector<Schedule> tried;
  for (const TritonGemmConfig& entry : grouped_candidates) {
    Schedule schedule = overlaid({.tile_m = entry.tile_m, .tile_n = entry.tile_n, .splits = 1}, request.pinned);
    schedule.cluster = Cluster{};  // the blocks of a cluster could have different experts
    if (std::ranges::find(tried, schedule) != tried.end()) continue;
    tried.push_back(schedule);
    fastest.offer(lower_grouped(request, schedule, lower_cutlass_gemm));
  }
  return fastest.take();
}

ScheduleSpace cutlass_grouped_gemm_space(const Request<GroupedGemmProblem>& /*request*/) {
  Dimension tiles;
  for (const TritonGemmConfig& entry : grouped_candidates) {
    const Schedule tile{.tile_m = entry.tile_m, .tile_n = entry.tile_n};
    if (std::ranges::count(tiles.choices, tile) == 0) tiles.choices.push_back(tile);
  }
  return {{tiles}};
}

}  // namespace tilecast
