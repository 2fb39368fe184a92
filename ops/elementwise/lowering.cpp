
#include <algorithm>

#include "base/errors.hpp"
#include "ops/elementwise/lowering.hpp"
#include "ops/shared/parts.hpp"

namespace tilecast {
namespace {

/// The launch that applies `chain`, to the problem's input or to what the launch before wrote.
Stream chain_stream(const ElementwiseProblem& problem, const Chain& chain, bool first, StreamCode code) {
  const StreamArray given{problem.dtype, problem.elements, false, problem.stride};
  Stream stream{.elements = problem.elements,
                .inputs = {first ? given : StreamArray{problem.dtype, problem.elements, true}},
                .outputs = {{problem.dtype, problem.elements}},
                .each = chain_cost(chain, code == StreamCode::own ? &OpFacts::fast : &OpFacts::exact),
                .code = code,
                .paths = static_cast<int>(problem.divergence)};
  stream.inputs.resize(1 + count_inputs(chain, SecondInput::array), given);
  const bool strided = std::ranges::max(stream.inputs, {}, &StreamArray::stride).stride > 1;
  const bool broadcasts = count_inputs(chain, SecondInput::row) > 0;
  if (broadcasts) stream.inputs.push_back({problem.dtype, std::min<Count>(bias_row, problem.elements)});
  if (code == StreamCode::torch && (strided || broadcasts)) stream.code = StreamCode::torch_scalar;
  return stream;
}

}  // namespace

PricedPlan lower_chain(const Request<ElementwiseProblem>& request, StreamCode code, int warps) {
  const ElementwiseProblem& problem = request.problem;
  checked_product("the input", {problem.elements, problem.stride});
  const auto step = [&](const Chain& chain, bool first) {
    Stream stream = chain_stream(problem, chain, first, code);
    stream.warps = warps;
    return stream_plan(stream, request);
  };
  PricedPlan plan = step(problem.chain, true);
  const Bytes array_size = plan.compulsory_write_bytes;
  plan.flops =
      problem.elements * std::ranges::count_if(problem.chain, [](Op op) { return facts(op).fast.fma_ops > 0; });
  plan.unread_bytes = array_size * (problem.stride - 1) * (1 + count_inputs(problem.chain, SecondInput::array));
  if (request.fuse || problem.chain.size() == 1) return with_pinned_registers(std::move(plan), request);

  plan.launches.clear();
  plan.workspace_bytes = array_size;  // the launches write to it and to the output in turn
  Bytes most_read = 0;
  for (const Op op : problem.chain) {
    PricedPlan single = step({op}, plan.launches.empty());
    if (single.compulsory_read_bytes > most_read) {
      most_read = single.compulsory_read_bytes;
      plan.main_launch = static_cast<int>(plan.launches.size());
      plan.family = single.family;
    }
    if (plan.launches.size() >= 2) single.launches.front().operands.back().reuse_distance = 2 * array_size;
    plan.launches.push_back(std::move(single.launches.front()));
  }
  return with_pinned_registers(std::move(plan), request);
}

void require_well_formed(const ElementwiseProblem& problem) {
  if (const std::string_view fault = elementwise_fault(problem); !fault.empty()) throw InputError(std::string(fault));
}

}  // namespace tilecast
