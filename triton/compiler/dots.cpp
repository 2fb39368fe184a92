// The instruction and the layout of each dot.
#include <algorithm>

#include "triton/compiler/compilation.hpp"

namespace tilecast::triton {
namespace {

/// Narrow operands are widened to 16 bits on a GPU that lacks their type.
DType type_on(const Hardware& hardware, DType wanted) {
  if (hardware.tensor.flops_per_clock[wanted] > 0) return wanted;
  return facts(wanted).scale_block > 0 ? DType::bf16 : wanted == DType::fp8 ? DType::fp16 : wanted;
}

/// By value: what it is made of includes a dot of the same region. Or it goes into one.
struct Chains {
  std::vector<bool> reaches_a_dot;
  std::vector<OpId> last_dot;  ///< by scope, after the one for the top level. Asynchronous ones after it do not count
  std::vector<int> dots;
};

Dot dot_for(const Op& op, const Compilation& state) {
  const std::vector<int>& shape = state.program.type(op.results.front()).shape;
  const int rows = shape[shape.size() - 2];
  const bool narrow = shape.size() > 2 || shape.back() < 8;  // for a warpgroup's instruction
  Dot dot = choose_dot(type_on(state.hardware, operand_type(op, state.program)), narrow ? 1 : rows, state.warps(),
                       state.hardware);
  dot.rows = rows;
  return dot;
}

Chains chains_of(const Compilation& state) {
  const Program& program = state.program;
  Chains chains{std::vector<bool>(program.values.size()), std::vector<OpId>(program.ops.size() + 1, none),
                std::vector<int>(program.ops.size() + 1)};
  for (OpId id = program.size() - 1; id >= 0; --id) {
    const Op& op = program.ops[id];
    if (op.code == Opcode::dot) {
      int& dots = chains.dots[op.parent + 1];
      if (dots == 0) chains.last_dot[op.parent + 1] = id;
      if (dots > 0 || !dot_for(op, state).asynchronous()) ++dots;
    }
    if (op.code != Opcode::dot &&
        std::ranges::none_of(op.results, [&](ValueId value) { return chains.reaches_a_dot[value]; }))
      continue;
    for (const ValueId operand : op.operands) chains.reaches_a_dot[operand] = true;
  }
  return chains;
}

/// Whether the elements of a loaded operand follow one another along the side that the dot sums over.
bool runs_along_depth(const Compilation& state, ValueId operand, bool is_a) {
  const Program& program = state.program;
  int depth = program.type(operand).rank() - (is_a ? 1 : 2);
  for (; program.is_made_by(operand, Opcode::trans); operand = program.maker(operand)->operands.front())
    depth = program.maker(operand)->order[depth];
  return !program.is_made_by(operand, Opcode::load) ||
         state.ops[program.values[operand].source].access->dimension == depth;
}

}  // namespace

DType stored_as(Element element) {
  constexpr std::array types{DType::int8, DType::fp8, DType::fp8, DType::fp16, DType::bf16, DType::fp32, DType::fp64};
  return types[static_cast<std::size_t>(element)];
}

DType operand_type(const Op& dot, const Program& program) {
  if (dot.name == "tt.dot_scaled")
    return dot.word == "e2m1" ? DType::mxfp4 : dot.word.starts_with('e') ? DType::mxfp8 : DType::bf16;
  const DType stored = stored_as(program.type(dot.operands.front()).element);
  if (stored != DType::fp32) return stored;
  return dot.word.starts_with("tf32") ? DType::tf32 : dot.word.starts_with("bf16") ? DType::bf16 : stored;
}

void choose_dots(Compilation& state) {
  const Program& program = state.program;
  if (std::ranges::count(program.ops, Opcode::dot, &Op::code) == 0) return;
  const Chains chains = chains_of(state);
  for (OpId id = 0; id < program.size(); id = program.after(id)) {
    const Op& op = program.ops[id];
    if (op.code != Opcode::dot) continue;
    const std::vector<int>& shape = program.type(op.results.front()).shape;
    const Dot dot = dot_for(op, state);
    const std::vector<int>& last = program.type(program.ops[chains.last_dot[op.parent + 1]].results.front()).shape;
    const bool chained = dot.instruction == DotInstruction::mma ? chains.dots[op.parent + 1] > 1
                                                                : chains.reaches_a_dot[op.results.front()];

    const ValueId a = state.stripped(op.operands[0]);
    const bool a_is_loaded = program.maker(a) != nullptr && is_load(program.maker(a)->code);
    state.ops[id].dot =
        DotState{.dot = dot,
                 .layout = chained ? chained_layout(dot, shape, last[last.size() - 2] >= last.back())
                                   : result_layout(dot, shape),
                 .a_in_registers = !dot.asynchronous() || (dot.instruction == DotInstruction::wgmma && !a_is_loaded),
                 .passes = op.word.ends_with("x3")   ? 3
                           : op.word.ends_with("x6") ? 6
                                                     : 1};
    for (const bool is_a : {true, false}) {
      const ValueId operand = op.operands[is_a ? 0 : 1];
      if (needs_depth_contiguous(dot) && program.is_made_by(state.stripped(operand), Opcode::load) &&
          !runs_along_depth(state, operand, is_a))
        state.ops[program.values[state.stripped(operand)].source].access->is_scattered = true;
    }
  }
}

}  // namespace tilecast::triton
