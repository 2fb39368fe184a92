#include <algorithm>
#include <cmath>

#include "ops/grouped_gemm/lowering.hpp"
#include "ops/grouped_gemm/operator.hpp"
#include "ops/grouped_gemm/routing.hpp"

// The fused mixture-of-experts kernel in Triton.
namespace tilecast {

Lowered lower_triton_grouped_gemm(const Request<GroupedGemmProblem>& request) {
  const Schedule& pinned = request.pinned;
  const double element = element_bytes(request.problem.dtype);
  Fastest fastest(request.hardware);
  std::vector<Schedule> tried;
  for (const TritonGemmConfig& entry : grouped_candidates) {
    const Schedule schedule =
        overlaid({.tile_m = entry.tile_m,
                  .tile_n = entry.tile_n,
                  .tile_k = std::max(static_cast<int>(entry.tile_k_bytes / element), smallest_triton_tile),
                  .stages = entry.stages,
                  .warps = entry.warps},
                 pinned);
    if (std::ranges::find(tried, schedule) != tried.end()) continue;
    tried.push_back(schedule);
    fastest.offer(lower_grouped(request, schedule, lower_triton_gemm));
  }
  return fastest.take();
}

ScheduleSpace triton_grouped_gemm_space(const Request<GroupedGemmProblem>& request) {
  const GroupedGemmProblem& problem = request.problem;
  // Nearly every expert has fewer rows than this.
  const double mean = 1.0 * routed_rows(problem) / problem.experts;
  const Count rows = std::min(static_cast<Count>(mean + 2 * std::sqrt(mean)) + 1, problem.tokens);
  const GemmProblem matmul = as_gemm(problem, std::llround(experts_touched(problem)), rows);
  return triton_gemm_space({matmul, request.pinned, request.hardware, request.fitted, request.fuse});
}

}  // namespace tilecast
