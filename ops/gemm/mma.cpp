#include "ops/gemm/own.hpp"

// Our tiled GEMM with `mma.sync` and `ldmatrix`, which can split k.
namespace tilecast {

Lowered lower_mma_gemm(const Request<GemmProblem>& request) { return lower_tiled(OwnGemm::mma, "mma", request); }

ScheduleSpace mma_gemm_space(const Request<GemmProblem>& request) {
  ScheduleSpace space = tiled_gemm_space(request.problem, step_depths(request.problem));
  space.give(loop_splits(loop_of(request.problem), request.hardware));
  return space;
}

}  // namespace tilecast
