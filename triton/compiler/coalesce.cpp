// The layout and the width of each access to global memory.
#include <algorithm>
#include <map>
#include <numeric>

#include "triton/compiler/compilation.hpp"

namespace tilecast::triton {
namespace {

constexpr int first_with_vector_atomics = 90;

/// From the dimension with the longest runs to that with the shortest. Of two that are alike, the earlier comes first.
std::vector<int> order_of(const AxisFacts& pointers, const Type& type) {
  std::vector<int> order(type.rank());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::ranges::greater(), [&](int at) { return pointers.axes[at].contiguity; });
  return order;
}

int aligned_elements(const AxisFacts& pointers, const Type& type, int dimension) {
  const Axis& axis = pointers.axes[dimension];
  const int bytes = type.pointee_bytes();
  return static_cast<int>(std::min<Count>(
      {std::max<Count>(axis.divisibility / bytes, 1), axis.contiguity, type.shape[dimension], vector_bytes / bytes}));
}

/// Numbers the operations, so that those which any values join have the same number.
std::vector<OpId> joined_groups(const Program& program) {
  std::vector<OpId> group(program.ops.size());
  std::iota(group.begin(), group.end(), 0);
  const auto root = [&](OpId op) {
    while (group[op] != op) op = group[op] = group[group[op]];
    return op;
  };
  for (const Variable& value : program.values) {
    for (const OpId user : value.users) {
      if (value.source != none) group[root(user)] = root(value.source);
    }
  }
  for (OpId op = 0; op < program.size(); ++op) group[op] = root(op);
  return group;
}

int widest_atomic(const Op& op, const Type& type, const Hardware& hardware) {
  if (op.word != "fadd" || type.bytes() > word_bytes) return 1;
  return hardware.compute_capability >= first_with_vector_atomics ? vector_bytes / type.bytes()
                                                                  : word_bytes / type.bytes();
}

Coalescing of_a_descriptor(const Type& type, const Compilation& state) {
  const int run = static_cast<int>(std::clamp<Count>(type.elements() / state.threads(), 1,
                                                     std::min(vector_bytes / type.bytes(), type.shape.back())));
  return {blocked_layout(type.shape, state.warps(), run), type.rank() - 1, run, run, run};
}

}  // namespace

// Accesses of one shape and order take the longest run that any of them allows, which spares conversions. A store
// takes no more than its own.
void coalesce(Compilation& state) {
  const Program& program = state.program;
  const std::vector<OpId> groups = joined_groups(program);
  using Kind = std::tuple<OpId, std::vector<int>, std::vector<int>>;
  std::map<Kind, int> longest;
  std::vector<std::pair<OpId, const std::pair<const Kind, int>*>> accesses;
  for (OpId id = 0; id < program.size(); id = program.after(id)) {
    const Op& op = program.ops[id];
    if (through_descriptor(op.code)) state.ops[id].access = of_a_descriptor(program.moved_type(op), state);
    if (!through_pointers(op.code)) continue;
    const Type& type = program.type(op.operands.front());
    state.ops[id].access = Coalescing{.is_small = type.elements() < state.threads()};
    if (!type.is_tensor()) continue;
    const AxisFacts& pointers = state.facts[op.operands.front()];
    std::vector<int> order = order_of(pointers, type);
    const int own = aligned_elements(pointers, type, order.front());
    auto& entry = *longest.try_emplace({groups[id], type.shape, std::move(order)}, own).first;
    entry.second = std::max(entry.second, own);
    accesses.emplace_back(id, &entry);
  }
  for (const auto& [id, entry] : accesses) {
    const Op& op = program.ops[id];
    const Type& type = program.type(op.operands.front());
    const std::vector<int>& order = std::get<2>(entry->first);
    Coalescing& access = *state.ops[id].access;
    access.dimension = order.front();
    const int own = aligned_elements(state.facts[op.operands.front()], type, access.dimension);
    access.run = static_cast<int>(
        std::clamp<Count>(type.elements() / state.threads(), 1, op.code == Opcode::load ? entry->second : own));
    access.layout = blocked_layout(type.shape, state.warps(), access.run, order);
    Count vector = own;
    if (const ValueId mask = program.mask_of(op); mask != none && program.type(mask).is_tensor())
      vector = std::min(vector, state.facts[mask].axes[access.dimension].constancy);
    if (op.code == Opcode::atomic)
      vector = std::min<Count>(vector, widest_atomic(op, program.moved_type(op), state.hardware));
    access.widest = static_cast<int>(vector);
    access.vector = std::min(access.widest, access.run);
  }
}

IndexBits vector_bits(const Compilation& state, OpId access, const Layout& layout) {
  const Coalescing& own = *state.ops[access].access;
  const Type& type = state.program.moved_type(state.program.ops[access]);
  if (!type.is_tensor() || (own.buffers > 0 && own.is_scattered)) return 0;
  const int shift = type.shift_of(own.dimension);
  const int held = 1 << std::countr_one(layout.in_registers(type.bits_of(own.dimension)) >> shift);
  return static_cast<IndexBits>(std::min(own.widest, held) - 1) << shift;
}

// The assembler joins a thread's loads from one address.
int instructions_of(const Compilation& state, OpId access, const Layout& layout) {
  const Op& op = state.program.ops[access];
  IndexBits bits = state.program.moved_type(op).all_bits();
  if (op.code == Opcode::load && !state.lands_in_a_buffer(access)) bits &= state.facts[op.results.front()].varying;
  return elements_in(layout.in_registers(bits) & ~vector_bits(state, access, layout));
}

std::vector<Layout> layouts_of(const Compilation& state, OpId access) {
  const Op& op = state.program.ops[access];
  if (op.code != Opcode::load) return {state.ops[access].access->layout};
  std::vector<Layout> layouts;
  for (const Use& use : state.values[op.results.front()].uses) {
    if (use.from == Use::From::itself) layouts.push_back(use.layout);
  }
  return layouts;
}

}  // namespace tilecast::triton
