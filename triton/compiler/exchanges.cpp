#include "triton/compiler/exchanges.hpp"

#include <algorithm>
#include <cmath>

#include "triton/compiler/element_costs.hpp"
#include "triton/ir/bit_map.hpp"

namespace tilecast::triton {
namespace {

constexpr int first_with_redux = 80;

double words_of(const Type& type) { return std::ceil(1.0 * type.bytes() / word_bytes); }

/// How the threads lie along the axis of a reduction or a scan.
struct Spread {
  Spread(const Compilation& state, OpId id) : op(state.program.ops[id]), layout(state.ops[id].layout) {
    for (const ValueId operand : op.operands) {
      bytes += state.program.type(operand).bytes();
      words += words_of(state.program.type(operand));
    }
    const Type& type = state.program.type(op.operands.front());
    all = type.all_bits();
    axis = type.bits_of(static_cast<int>(op.number));
    combine = combiner_cost(id, state.program, state.facts);
  }

  double lane_steps() const { return std::popcount(layout.lane_bits() & axis); }
  int warps() const { return elements_in(layout.warp_bits() & axis); }
  double held() const { return elements_in(layout.in_registers(all)); }

  /// Of a thread, with nothing in common.
  double lines() const { return elements_in(layout.in_registers(all & ~axis)); }

  /// Of so many rounds of shuffles, each followed by the combiner.
  Work shuffled(double rounds) const { return rounds * (combine + Work{.shuffles = words}); }

  const Op& op;
  const Layout& layout;
  int bytes = 0;
  double words = 0;
  IndexBits all = 0;
  IndexBits axis = 0;
  Work combine;
};

// Each thread combines its own elements, and each warp its lanes'. The warps' results then meet in shared memory, where
// lanes combine them again, and every thread reads back what it holds.
Exchange reduction(const Compilation& state, OpId id) {
  const Spread spread(state, id);
  const double lines = spread.lines();
  const Type& type = state.program.type(spread.op.operands.front());
  const bool at_once = !type.is_float() && spread.op.end == id + 2 && spread.words == 1 && spread.lane_steps() == 5 &&
                       state.hardware.compute_capability >= first_with_redux;
  Exchange exchange{(spread.held() - lines) * spread.combine,
                    spread.shuffled(lines * (at_once ? 1 : spread.lane_steps()))};
  exchange.alone.chains = std::clamp(lines * spread.words + 1, 2.0, 8.0);
  if (spread.warps() > 1) {
    const Count partials = Count{elements_in(spread.all & ~spread.axis)} * spread.warps();
    const double again = std::max(1.0 * partials / state.threads(), 1.0);
    // The warps' results for one line lie side by side, so lanes that hold different lines meet in the banks.
    const BitMap map(spread.op, state.program);
    const IndexBits apart = map.to_result(spread.layout.lane_bits()) * spread.warps();
    const int conflicts = elements_in(apart / warp_threads);
    exchange.together = exchange.together + spread.shuffled(again * std::log2(spread.warps())) +
                        Work{.alu = 4,
                             .shared = 2 * spread.words * (lines + again),
                             .wavefronts = 2 * spread.words * (lines * conflicts + again),
                             .barriers = 2};
    exchange.scratch_bytes = partials * spread.bytes;
  }
  exchange.together.chains = std::min(lines * spread.words, 8.0);
  return exchange;
}

// Each run of a thread's neighbours is scanned across the lanes and the warps, and then gets what came before it.
Exchange scanning(const Compilation& state, OpId id) {
  const Spread spread(state, id);
  const IndexBits threads = (spread.layout.lane_bits() | spread.layout.warp_bits()) & spread.axis;
  const double runs = spread.held() / elements_in(spread.axis & ((threads & -threads) - 1));
  const double flips = spread.op.is_reversed ? 2 * spread.held() * spread.words : 0;
  Exchange exchange{2 * spread.held() * spread.combine + Work{.shuffles = flips},
                    spread.shuffled(threads == 0 ? 0 : runs * (spread.lane_steps() + 1))};
  exchange.together.alu += exchange.together.shuffles;
  if (spread.warps() > 1) {
    exchange.together = exchange.together +
                        runs * spread.warps() * (spread.combine + Work{.alu = 1, .shared = spread.words / 2}) +
                        Work{.shared = runs * spread.words, .barriers = 1};
    exchange.scratch_bytes = static_cast<Count>(runs / spread.lines()) * spread.warps() *
                             elements_in(spread.all & ~spread.axis) * spread.bytes;
  }
  exchange.together.chains = std::min(runs, 8.0);
  return exchange;
}

Exchange gathering(const Compilation& state, OpId id) {
  const Op& op = state.program.ops[id];
  const Type& table = state.program.type(op.operands.front());
  const double picks =
      elements_in(state.ops[id].layout.in_registers(state.program.type(op.results.front()).all_bits()));
  const Work reads{.alu = 2 * picks, .shared = picks, .wavefronts = 2 * picks, .barriers = 1};
  return {
      {}, shared_moves(table, blocked_layout(table.shape, state.warps())) + reads, table.elements() * table.bytes()};
}

// A warp votes on each bit of an element, and each lane counts the votes for its own bins.
Exchange counting(const Compilation& state, OpId id) {
  const Op& op = state.program.ops[id];
  const double bins = std::max<double>(state.program.type(op.results.front()).elements(), warp_threads);
  const double held =
      elements_in(state.ops[id].layout.in_registers(state.program.type(op.operands.front()).all_bits()));
  const double own = bins / warp_threads;
  return {held * Work{.alu = 3 * std::log2(bins) + 2 * own, .special = own},
          {.shared = own + 2, .barriers = 2, .chains = 2},
          static_cast<Count>(bins) * word_bytes};
}

}  // namespace

Exchange exchange_of(const Compilation& state, OpId op) {
  const Opcode code = state.program.ops[op].code;
  return (code == Opcode::reduce   ? reduction
          : code == Opcode::scan   ? scanning
          : code == Opcode::gather ? gathering
                                   : counting)(state, op);
}

Work shared_moves(const Type& type, const Layout& layout) {
  const double bytes = 1.0 * elements_in(layout.in_registers(type.all_bits())) * type.bytes();
  const double instructions = std::ceil(bytes / vector_bytes);
  const double warp_bytes = bytes * elements_in(layout.lane_bits());
  return {.alu = instructions / 2,
          .shared = instructions,
          .wavefronts = std::max(warp_bytes / line_bytes, instructions),
          .chains = std::min(instructions, 8.0)};
}

Exchange conversion_of(const Compilation& state, ValueId value, const Use& use) {
  const Type& type = state.program.type(value);
  const Layout& from = *state.values[value].layout;
  const Count scratch =
      conversion_bytes(from, use.layout, type.all_bits(), type.bytes(), state.hardware.compute_capability);
  if (scratch == 0) {
    const double held = elements_in(use.layout.in_registers(type.all_bits()));
    const double words = from.lanes == use.layout.lanes ? 0 : std::ceil(held * type.bytes() / word_bytes);
    return {.together = {.alu = 2 * words, .shuffles = words, .chains = std::clamp(words, 1.0, 8.0)}};
  }
  const double rounds = 1.0 * type.elements() * type.bytes() / scratch;
  return {.together =
              shared_moves(type, from) + shared_moves(type, use.layout) + Work{.alu = 8, .barriers = 2 * rounds - 1},
          .scratch_bytes = scratch};
}

// ldmatrix turns only 16-bit elements, so others that lie the wrong way round are read one by one.
Work buffer_reads(const Compilation& state, ValueId value, const Use& use) {
  const Variable& own = state.program.values[value];
  Work reads = shared_moves(own.type, use.layout);
  const std::optional<Coalescing>& access = state.ops[own.source].access;
  if (own.is_argument || !access || !own.type.is_tensor() || own.type.bytes() == 2) return reads;
  const IndexBits neighbours = own.type.bits_of(access->dimension);
  if ((use.layout.lanes[2] & neighbours) == 0 || (use.layout.lanes[0] & neighbours) != 0) return reads;
  const double held = elements_in(use.layout.in_registers(own.type.all_bits()));
  return {.alu = own.type.bytes() < word_bytes ? held : 0, .shared = held, .wavefronts = held};
}

// A byte takes a second instruction, which moves it within its register.
Work scattered_writes(const Compilation& state, OpId load) {
  const Coalescing& access = *state.ops[load].access;
  const Type& type = state.program.moved_type(state.program.ops[load]);
  const double held = elements_in(access.layout.in_registers(type.all_bits()));
  return {.alu = type.bytes() < word_bytes ? held : 0,
          .shared = held,
          .wavefronts = held * scatter_passes(type.shape[access.dimension], access.run, access.buffers > 0)};
}

}  // namespace tilecast::triton
