// The steps of a short loop that the assembler joins, so that their loads go out together.
#include <algorithm>

#include "triton/compiler/compilation.hpp"
#include "triton/compiler/element_costs.hpp"

namespace tilecast::triton {
namespace {

// As the SASS of reductions shows.
constexpr double longest_body = 600;    // hand-set: instructions of all the joined steps
constexpr double short_body = 32;       // hand-set
constexpr double words_in_flight = 24;  // hand-set
constexpr int steps_of_unknown_loops = 4;

std::optional<Count> known_steps(const Compilation& state, const Op& loop) {
  const auto bound = [&](int place) { return state.facts[loop.operands[place]].constant; };
  const auto is_small = [&](int place) { return bound(place) >= 0 && bound(place) <= max_dimension; };
  if (!is_small(0) || !is_small(1) || !is_small(2) || bound(2) == 0) return std::nullopt;
  return ceil_div(*bound(1) - *bound(0), *bound(2));
}

// No load passes a store or a barrier, or one that gives its address.
int joined_steps(const Compilation& state, OpId loop) {
  const Program& program = state.program;
  double instructions = instructions_in(state.ops[loop].exchange);
  double words = 0;
  for (OpId id = loop + 1; id < program.ops[loop].end; id = program.after(id)) {
    const Op& op = program.ops[id];
    const OpState& own = state.ops[id];
    if (is_loop(op.code) || (own.access && op.parent != loop) || own.dot || own.exchange.barriers > 0 ||
        (own.access && (op.code != Opcode::load || own.access->buffers > 0)))
      return 1;
    instructions += instructions_in(own.work) + instructions_in(own.exchange);
    if (!own.access) continue;
    for (const Layout& layout : layouts_of(state, id)) {
      const int loads = instructions_of(state, id, layout);
      instructions += loads;
      words += loads * ceil_div(Count{elements_in(vector_bits(state, id, layout))} * program.moved_type(op).bytes(),
                                word_bytes);
    }
  }
  const std::optional<Count> steps = known_steps(state, program.ops[loop]);
  const double at_once = std::bit_floor(static_cast<unsigned>(longest_body / instructions));
  const double most = !steps ? (instructions <= short_body ? steps_of_unknown_loops : 1)
                      : *steps * instructions <= longest_body ? *steps
                                                              : at_once;
  return words == 0 ? 1 : static_cast<int>(std::max(std::min(most, words_in_flight / words), 1.0));
}

}  // namespace

void unroll_loops(Compilation& state) {
  for (OpId id = 0; id < state.program.size(); id = state.program.after(id)) {
    if (state.program.ops[id].code == Opcode::for_loop) state.ops[id].unrolled = joined_steps(state, id);
  }
}

}  // namespace tilecast::triton
