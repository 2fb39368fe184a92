#include "triton/emit/nest.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "triton/compiler/element_costs.hpp"

namespace tilecast::triton {
namespace {

/// A rough measure, in instructions of a warp.
double weight_of(const Compilation& compiled, OpId id) {
  const OpState& own = compiled.ops[id];
  double weight = instructions_in(own.work) + instructions_in(own.exchange);
  if (own.work.matrix) weight += own.work.matrix->count * own.work.matrix->shape[1];
  if (own.access && compiled.is_live(id)) {
    const Type& type = compiled.program.moved_type(compiled.program.ops[id]);
    weight += 16 + 1.0 * type.elements() * type.bytes() / compiled.threads();
  }
  return weight;
}

}  // namespace

bool LoopNest::is_main(OpId loop) const { return std::ranges::count(main, loop) > 0; }
bool LoopNest::is_outer(OpId loop) const { return std::ranges::count(outer, loop) > 0; }

double joined_steps_of(OpId scope, const Compilation& compiled, const Following& following) {
  if (scope == none || compiled.ops[scope].unrolled == 1) return 1;
  double steps = 0;
  double joined = 0;
  for (const auto& [count, weight] : following.scope(scope).counts) {
    const double share = std::max(weight, 1e-12);  // only the first or the last program may have any
    steps += share * count;
    joined += share * ceil_div(count, compiled.ops[scope].unrolled);
  }
  return joined > 0 ? steps / joined : 1;
}

// A pipeline has the first claim, then a loop with a dot, and then an outermost one.
LoopNest loop_nest(const Compilation& compiled, Following& following) {
  const Program& program = compiled.program;
  std::map<OpId, std::pair<int, double>> claims;
  for (OpId id = 0; id < program.size(); id = program.after(id)) {
    const double weight = weight_of(compiled, id) * following.around(id).runs;
    for (OpId loop = program.loop_around(id); loop != none && weight > 0; loop = program.loop_around(loop)) {
      auto& [rank, sum] = claims[loop];
      const bool multiplies = compiled.ops[id].dot && loop == program.loop_around(id);
      rank = std::max(rank, compiled.ops[loop].slots > 0        ? 3
                            : multiplies                        ? 2
                            : program.loop_around(loop) == none ? 1
                                                                : 0);
      sum += weight;
    }
  }
  LoopNest nest;
  if (claims.empty()) return nest;
  const OpId heaviest = std::ranges::max_element(claims, {}, [](const auto& claim) { return claim.second; })->first;
  const OpId around = program.loop_around(heaviest);
  nest.main = {heaviest};
  for (const auto& [loop, claim] : claims) {
    if (loop != heaviest && claim.first > 1 && claim.first == claims[heaviest].first &&
        program.loop_around(loop) == around)
      nest.main.push_back(loop);
  }
  for (OpId loop = around; loop != none; loop = program.loop_around(loop)) nest.outer.push_back(loop);

  // A guard, or an outer loop that has ended, leaves a tile no steps.
  Graph& graph = following.graph;
  nest.steps = graph.constant(0);
  for (const OpId loop : nest.main) {
    const int unrolled = compiled.ops[loop].unrolled;
    Expr steps = graph.with(Fn::divide, graph.with(Fn::add, following.scope(loop).formula, unrolled - 1), unrolled);
    for (OpId scope = program.ops[loop].parent; scope != none; scope = program.ops[scope].parent) {
      Expr runs = following.scope(scope).formula;
      if (is_loop(program.ops[scope].code))
        runs = graph.make(Fn::less, graph.variable(following.counter_of(scope)), runs);
      steps = graph.select(runs, steps, graph.constant(0));
    }
    nest.steps = graph.make(Fn::add, nest.steps, steps);
    nest.step_runs += following.scope(loop).runs / joined_steps_of(loop, compiled, following);
  }
  return nest;
}

}  // namespace tilecast::triton
