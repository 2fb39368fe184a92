#include "ops/elementwise/lowering.hpp"
#include "ops/elementwise/operator.hpp"

// PyTorch's elementwise kernels, with a fused chain as one of them.
namespace tilecast {

Lowered lower_torch_elementwise(const Request<ElementwiseProblem>& request) {
  const ElementwiseProblem& problem = request.problem;
  require_well_formed(problem);
  if (auto refusal = require_dtype("torch", problem.dtype, {DType::fp32, DType::fp16, DType::bf16})) return *refusal;
  return lower_chain(request);
}

}  // namespace tilecast
