#include "ops/elementwise/simt.hpp"

#include <algorithm>

#include "ops/elementwise/lowering.hpp"
#include "ops/elementwise/operator.hpp"
#include "ops/shared/own_kernels.hpp"

// Our elementwise kernel.
namespace tilecast {
namespace {

// Unfused, the launches write to a workspace and to the output in turn.
Plan elementwise_plan(const ElementwiseProblem& problem, int warps, bool fuse, const InstructionCounts& counts) {
  Plan plan{.name = "elementwise",
            .arrays = {array_of("in", problem.dtype, {problem.elements, 1}),
                       array_of("out", problem.dtype, {problem.elements, 1})}};
  checked_product("the input", {problem.elements, problem.stride});
  plan.flops = chain_flops(problem);
  if (problem.stride > 1) plan.arrays.front().pitch = problem.stride;
  if (count_inputs(problem.chain, SecondInput::row) > 0)
    plan.arrays.push_back(array_of("bias", problem.dtype, {std::min<Count>(bias_row, problem.elements)}));
  if (fuse || problem.chain.size() == 1) {
    add_chain_launch(problem, problem.chain, "in", "out", warps, counts, plan);
    return plan;
  }
  plan.arrays.push_back(array_of("between", problem.dtype, {problem.elements, 1}));
  std::string in = "in";
  for (std::size_t index = 0; index < problem.chain.size(); ++index) {
    const std::string out = (problem.chain.size() - index) % 2 == 1 ? "out" : "between";
    add_chain_launch(problem, {problem.chain[index]}, in, out, warps, counts, plan);
    in = out;
  }
  return plan;
}

}  // namespace

void add_chain_launch(const ElementwiseProblem& problem, const Chain& chain, const std::string& in,
                      const std::string& out, int warps, const InstructionCounts& counts, Plan& plan) {
  const CompiledCode& code = counts["elementwise"];
  const int width = packet_elements(problem.dtype);
  const int bytes = facts(problem.dtype).bits / 8;
  const Side run = tiled(Count{warps} * warp_threads * width, Affine::x);
  const int others = count_inputs(chain, SecondInput::array);
  // With a stride, neighbouring lanes take neighbouring elements, one at a time.
  const bool strided = problem.stride > 1 && (in == "in" || others > 0);
  const auto access = [&](const std::string& array) {
    return Access{.array = array, .box = {run, {}}, .width_bytes = strided ? bytes : packet_bytes};
  };
  Action load{.loads = {access(in)}};
  for (int other = 0; other < others; ++other) {
    plan.arrays.push_back(plan.arrays.front());
    plan.arrays.back().name = "other" + std::to_string(plan.arrays.size());
    load.loads.push_back(access(plan.arrays.back().name));
  }
  if (count_inputs(chain, SecondInput::row) > 0) {
    const Array& bias = *std::ranges::find(plan.arrays, "bias", &Array::name);
    const Count row = std::min(bias.shape.front(), run.size);
    load.loads.push_back(
        {.array = "bias", .box = {{row, row == run.size ? run.at : 0, true}}, .passes = 1.0 * run.size / row});
  }
  const auto inputs = static_cast<double>(load.loads.size());
  const auto paths = static_cast<double>(problem.divergence);
  load.work = code("thread") + code(strided ? "element" : "packet", inputs * (strided ? width : 1));
  Work each_path = chain_work(chain_cost(chain), width) + Work{.chains = 1.0 * width};
  if (bytes == 2) each_path = each_path + code("conversion", (inputs + 1) * width);
  if (paths > 1)
    each_path = each_path + code("path") + Work{.serial = reconvergence_waits};  // the lanes meet after each
  plan.launches.push_back(
      {.name = plan.launches.empty() ? "elementwise" : "elementwise" + std::to_string(plan.launches.size()),
       .grid = {{ceil_div(problem.elements, run.size), 1, 1, 1}},
       .registers = elementwise_registers(static_cast<int>(inputs)),
       .roles = {{.warps = warps,
                  .prologue = {std::move(load),
                               {.work = paths * each_path},
                               {.work = code("element", strided ? width : 0), .stores = {access(out)}}}}}});
}

Lowered lower_simt_elementwise(const Request<ElementwiseProblem>& request) {
  const ElementwiseProblem& problem = request.problem;
  require_well_formed(problem);
  if (auto refusal = require_dtype("simt", problem.dtype, {DType::fp32, DType::fp16, DType::bf16})) return *refusal;
  const int warps = request.pinned.warps.value_or(default_elementwise_warps);
  if (auto refusal = refusal_for("simt", elementwise_objection(problem, warps, request.fuse))) return *refusal;
  return priced(elementwise_plan(problem, warps, request.fuse, request.fitted.counted),
                {{.warps = warps}, 1, std::nullopt}, request);
}

ScheduleSpace simt_elementwise_space(const Request<ElementwiseProblem>& /*request*/) {
  return {{dimension_of(&Schedule::warps, {8, 4, 16, 2, 1})}};
}

}  // namespace tilecast
