
#include <algorithm>

#include "base/errors.hpp"
#include "ops/elementwise/lowering.hpp"
#include "ops/shared/facts.hpp"

namespace tilecast {
namespace {

/// The launch that applies `chain`, to the problem's input or to what the launch before wrote.
Stream chain_stream(const ElementwiseProblem& problem, const Chain& chain, std::string_view in, std::string_view out) {
  const StreamArray given{problem.dtype, problem.elements, false, problem.stride};
  const auto within = [&](std::string_view array) {
    return StreamArray{.type = problem.dtype, .elements = problem.elements, .part_of = array};
  };
  Stream stream{.elements = problem.elements,
                .inputs = {in.empty() ? given : within(in)},
                .outputs = {within(out)},
                .each = chain_cost(chain, &OpFacts::exact),
                .paths = static_cast<int>(problem.divergence)};
  stream.inputs.resize(1 + count_inputs(chain, SecondInput::array), given);
  const bool strided = std::ranges::max(stream.inputs, {}, &StreamArray::stride).stride > 1;
  const bool broadcasts = count_inputs(chain, SecondInput::row) > 0;
  if (broadcasts)
    stream.inputs.push_back(
        {.type = problem.dtype, .elements = std::min<Count>(bias_row, problem.elements), .part_of = "bias"});
  if (strided || broadcasts) stream.code = StreamCode::torch_scalar;
  return stream;
}

}  // namespace

// Unfused, the launches write to a workspace and to the output in turn.
Lowered lower_chain(const Request<ElementwiseProblem>& request) {
  const ElementwiseProblem& problem = request.problem;
  checked_product("the input", {problem.elements, problem.stride});
  Plan plan{.name = "elementwise",
            .arrays = {array_of("out", problem.dtype, {problem.elements})},
            .flops = chain_flops(problem)};
  if (count_inputs(problem.chain, SecondInput::row) > 0)
    plan.arrays.push_back(array_of("bias", problem.dtype, {std::min<Count>(bias_row, problem.elements)}));
  const std::size_t launches = request.fuse ? 1 : problem.chain.size();
  if (launches > 1) plan.arrays.push_back(array_of("between", problem.dtype, {problem.elements}));
  std::string_view in;
  StreamCode slowest = StreamCode::torch;
  for (std::size_t index = 0; index < launches; ++index) {
    const std::string_view out = (launches - index) % 2 == 1 ? "out" : "between";
    const Stream stream = chain_stream(problem, launches == 1 ? problem.chain : Chain{problem.chain[index]}, in, out);
    add_stream_launch(stream, request, plan);
    slowest = std::max(slowest, stream.code);
    in = out;
  }
  const Schedule schedule{.warps = plan.launches.front().roles.front().warps};
  return priced(std::move(plan), {schedule, 1, std::nullopt, 0, stream_family(slowest)}, request);
}

Count chain_flops(const ElementwiseProblem& problem) {
  return problem.elements * std::ranges::count_if(problem.chain, [](Op op) { return facts(op).fast.fma_ops > 0; });
}

void require_well_formed(const ElementwiseProblem& problem) {
  if (const std::string_view fault = elementwise_fault(problem); !fault.empty()) throw InputError(std::string(fault));
}

}  // namespace tilecast
