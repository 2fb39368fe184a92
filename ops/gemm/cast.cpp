#include "ops/gemm/cast.hpp"

#include "ops/gemm/row_passes.hpp"
#include "ops/gemm/storage.hpp"
#include "ops/shared/facts.hpp"

namespace tilecast {

Lowered with_cast(Lowered lowered, const Request<GemmProblem>& request) {
  const GemmProblem& problem = request.problem;
  auto* plan = std::get_if<PricedPlan>(&lowered);
  if (plan == nullptr || !problem.quantize) return lowered;
  const PassShape shape{problem.batch * problem.m, problem.k};
  Plan facts = *plan->facts;
  facts.arrays.push_back(array_of("uncast", uncast_type, {shape.rows, shape.columns}));
  add_cast_launch(shape, cast_scaling(problem.dtype, problem.scaling), "uncast", "a", facts);
  run_last_launch_first(facts);
  ++plan->main_launch;
  const double elements = 1.0 * shape.rows * shape.columns;
  plan->compulsory_read_bytes += (element_bytes(uncast_type) - a_element_bytes(problem)) * elements;
  plan->workspace_bytes += a_element_bytes(problem) * elements;
  return repriced(std::move(*plan), std::move(facts), request.hardware);
}

}  // namespace tilecast
