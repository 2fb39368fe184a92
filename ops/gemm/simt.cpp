#include "ops/gemm/own.hpp"

// Our tiled GEMM on the FMA units.
namespace tilecast {

Lowered lower_simt_gemm(const Request<GemmProblem>& request) { return lower_tiled(OwnGemm::simt, "simt", request); }

ScheduleSpace simt_gemm_space(const Request<GemmProblem>& request) {
  return tiled_gemm_space(request.problem, tile_sides(&Schedule::tile_k, 8, 32, request.problem.k));
}

}  // namespace tilecast
