#include "ops/gemm/own.hpp"

// Our tiled GEMM on the tensor cores, through the `wmma` interface.
namespace tilecast {

Lowered lower_wmma_gemm(const Request<GemmProblem>& request) { return lower_tiled(OwnGemm::wmma, "wmma", request); }

ScheduleSpace wmma_gemm_space(const Request<GemmProblem>& request) {
  return tiled_gemm_space(request.problem, tile_sides(&Schedule::tile_k, 16, 128, request.problem.k));
}

}  // namespace tilecast
