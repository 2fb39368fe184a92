#include "ops/elementwise/lowering.hpp"
#include "ops/elementwise/operator.hpp"
#include "ops/shared/own_kernels.hpp"

// Our elementwise kernel.
namespace tilecast {

Lowered lower_simt_elementwise(const Request<ElementwiseProblem>& request) {
  const ElementwiseProblem& problem = request.problem;
  require_well_formed(problem);
  if (auto refusal = require_dtype("simt", problem.dtype, {DType::fp32, DType::fp16, DType::bf16})) return *refusal;
  const int warps = request.pinned.warps.value_or(default_elementwise_warps);
  if (auto refusal = refusal_for("simt", elementwise_objection(problem, warps, request.fuse))) return *refusal;
  return lower_chain(request, StreamCode::own, warps);
}

ScheduleSpace simt_elementwise_space(const Request<ElementwiseProblem>& /*request*/) {
  return {{dimension_of(&Schedule::warps, {8, 4, 16, 2, 1})}};
}

}  // namespace tilecast
