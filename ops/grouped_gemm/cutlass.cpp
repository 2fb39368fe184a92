#include <algorithm>

#include "ops/gemm/cublas.hpp"
#include "ops/grouped_gemm/lowering.hpp"
#include "ops/grouped_gemm/operator.hpp"

// CUTLASS's grouped GEMM, which also takes the types that Triton's lacks.
namespace tilecast {

Lowered lower_cutlass_grouped_gemm(const Request<GroupedGemmProblem>& request) {
  const auto path = fastest_path(request.problem.dtype, request.hardware);
  if (const auto* refusal = std::get_if<Refusal>(&path)) return *refusal;
  Fastest fastest(request.hardware);
  std::vector<Schedule> tried;
  for (const TritonGemmConfig& entry : grouped_candidates) {
    Schedule schedule =
        overlaid({.tile_m = entry.tile_m, .tile_n = entry.tile_n, .group_m = 8, .splits = 1}, request.pinned);
    schedule.cluster = Cluster{};  // the blocks of a cluster could have different experts
    if (std::ranges::find(tried, schedule) != tried.end()) continue;
    tried.push_back(schedule);
    const GemmProblem matmul = stacked_gemm(request.problem, *schedule.tile_m);
    fastest.offer(lower_from_candidates("CUTLASS", std::get<MatrixPath>(path),
                                        {matmul, schedule, request.hardware, request.fitted},
                                        std::bind_front(lower_grouped, request.problem)));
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
