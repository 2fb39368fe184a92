#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "ops/rowwise/geometry.hpp"
#include "ops/rowwise/lowering.hpp"
#include "ops/rowwise/operator.hpp"
#include "ops/shared/dimensions.hpp"
#include "ops/shared/facts.hpp"
#include "ops/shared/own_kernels.hpp"

// Our softmax and norms.
namespace tilecast {
namespace {

constexpr int round_packets = 4;  // in flight, beyond those that are held

/// The pieces of the kernel, for `packets` of each thread.
struct RowPasses {
  const RowwiseProblem& problem;
  const RowTiling& tiling;
  const CompiledCode& code;
  int width = packet_elements(problem.dtype);
  Count span = Count{tiling.lanes()} * width;

  Access part(const char* array, Count first, int packets) const {
    return {
        .array = array,
        .box = {tiled(tiling.tile_m, Affine::x), {packets * span, Affine(first) + Affine(Affine::i, packets * span)}},
        .request = RequestShape{std::max(warp_threads / tiling.lanes(), 1),
                                Count{std::min(tiling.lanes(), warp_threads)} * width}};
  }

  /// A layer norm waits for each row's first value before it asks for the others.
  Access pivots() const {
    Access first = part("in", 0, 1);
    first.box.back() = {};
    first.request->elements = 1;
    return first;
  }

  Work on_elements(const char* piece, double packets, double exponentials) const {
    const double elements = packets * width;
    return code(piece, elements) + code("packet", packets) + code("conversion", width > 4 ? elements : 0) +
           Work{.special = problem.kernel == ops::softmax ? exponentials * packets : 0};
  }

  Action gather(Count first, int packets, double repeat) const {
    return {
        .loads = {part("in", first, packets)}, .work = on_elements("gathered", packets, width + 1), .repeat = repeat};
  }

  /// `used` is the share of the packets that lie within the row. In rows that are not aligned, each weight is read
  /// alone.
  Action write(Count first, int packets, double repeat, double used, bool reads_again) const {
    Action action{.work = on_elements("written", packets * used, width),
                  .stores = {part("out", first, packets)},
                  .repeat = repeat};
    if (reads_again) action.loads.push_back(part("in", first, packets));
    const bool aligned = rows_are_aligned(problem);
    const int rows = problem.kernel == ops::layernorm ? 2 : problem.kernel == ops::rmsnorm ? 1 : 0;
    static constexpr std::array parameters{"weight", "bias"};
    for (const char* array : std::span(parameters).first(rows)) {
      Access& parameter = action.loads.emplace_back(part(array, first, packets));
      parameter.box.erase(parameter.box.begin());
      parameter.passes = 1.0 * tiling.tile_m / parameter.request->rows * (aligned ? 1 : width);
      parameter.request->rows = 1;
      if (!aligned) action.work = action.work + code("single_weight", packets * used * width);
    }
    return action;
  }

  Action reduce() const {
    const int warps = tiling.lanes() / warp_threads;
    const double values = problem.kernel == ops::rmsnorm ? 1 : 2;
    const double steps = std::log2(tiling.lanes());
    return {.work = code("shuffle", values * steps) + code("block", warps > 1 ? 1 : 0) +
                    shared_accesses(warps > 1 ? 2 : 0, 1) +
                    Work{.special = 2,
                         .shuffles = values * steps,
                         .barriers = warps > 1 ? 1.0 : 0,
                         .chains = problem.kernel == ops::layernorm ? 2.0 : 1.0}};
  }
};

// What a thread cannot hold of its row it reads first, and again last.
Plan rowwise_plan(const RowwiseProblem& problem, const RowTiling& tiling, const InstructionCounts& counts) {
  const std::string kernel(name(problem.kernel));
  const RowPasses passes{problem, tiling, counts[kernel]};
  const int held = tiling.held_packets(problem.dtype);
  const Count rest = std::max<Count>(problem.cols - tiling.tile_n, 0);
  const auto rounds = static_cast<double>(ceil_div(rest, round_packets * passes.span));
  const auto used_packets = static_cast<double>(std::min<Count>(ceil_div(problem.cols, passes.span), held));
  const double warp_span = 1.0 * std::min(tiling.lanes(), warp_threads) * passes.width;
  const auto used = [&](double columns, double packets) {
    return std::ceil(columns / warp_span) * warp_span / (packets * passes.span);
  };

  Role role{.warps = tiling.warps};
  std::vector<Action>& actions = role.prologue;
  actions.push_back({.work = passes.code("thread")});
  if (problem.kernel == ops::layernorm) actions.back().loads.push_back(passes.pivots());
  if (rest > 0) actions.push_back(passes.gather(tiling.tile_n, round_packets, rounds));
  Action gather = passes.gather(0, held, 1);
  gather.loads.front().box.back().at = 0;
  actions.push_back(
      {.loads = std::move(gather.loads), .work = passes.code("edges", rows_are_aligned(problem) ? 0 : 1)});
  actions.push_back({.work = gather.work});
  actions.push_back(passes.reduce());
  // A norm fetches a packet's weights only when it has written the packet before. The RMS norm in fp32 has registers
  // to spare, and fetches them in one go, or those of many aligned packets in two.
  const bool rms = problem.kernel == ops::rmsnorm;
  const bool one_by_one = problem.kernel == ops::layernorm || (rms && problem.dtype != DType::fp32);
  const double in_turn = one_by_one                                                          ? used_packets
                         : rms && used_packets >= round_packets && rows_are_aligned(problem) ? 2
                                                                                             : 1;
  const double at_once = std::ceil(used_packets / in_turn);
  actions.push_back(
      passes.write(0, static_cast<int>(at_once), in_turn, used(problem.cols - rest, at_once * in_turn), false));
  if (rest > 0 && one_by_one) {
    const auto packets = static_cast<double>(ceil_div(rest, passes.span));
    actions.push_back({.loads = {passes.part("in", tiling.tile_n, round_packets)}, .repeat = rounds});
    actions.push_back(passes.write(tiling.tile_n, 1, packets, used(rest, packets), false));
  } else if (rest > 0) {
    actions.push_back(passes.write(tiling.tile_n, round_packets, rounds, used(rest, rounds * round_packets), true));
  }
  // Only the first reading of the rest is needed again.
  for (Action& action : std::span(actions).subspan(rest > 0 ? 2 : actions.size())) {
    if (!action.loads.empty()) action.loads.front().evict_first = action.loads.front().array == "in";
    for (Access& store : action.stores) store.evict_first = true;
  }
  for (Action& action : actions) {
    if (action.repeat != 1) continue;
    for (auto* accesses : {&action.loads, &action.stores}) {
      for (Access& access : *accesses) access.box.back().at.times[Affine::i] = 0;
    }
  }

  Plan plan{.name = kernel,
            .arrays = {array_of("in", problem.dtype, {problem.rows, problem.cols}),
                       array_of("out", problem.dtype, {problem.rows, problem.cols})},
            .launches = {{.name = kernel,
                          .grid = {{ceil_div(problem.rows, tiling.tile_m), 1, 1, 1}},
                          .registers = rowwise_registers(problem, tiling),
                          .shared_bytes = rowwise_shared_bytes,
                          .roles = {std::move(role)}}},
            .flops = row_flops(problem)};
  if (problem.kernel != ops::softmax) plan.arrays.push_back(array_of("weight", problem.dtype, {problem.cols}));
  if (problem.kernel == ops::layernorm) plan.arrays.push_back(array_of("bias", problem.dtype, {problem.cols}));
  return plan;
}

}  // namespace

Lowered lower_simt_rowwise(const Request<RowwiseProblem>& request) {
  const RowwiseProblem& problem = request.problem;
  if (auto refusal = require_dtype("simt", problem.dtype, {DType::fp32, DType::fp16, DType::bf16})) return *refusal;
  const RowTiling tiling = row_tiling(problem, request.pinned);
  if (auto refusal = refusal_for("simt", rowwise_objection(problem, tiling))) return *refusal;
  const Count round_cols = Count{round_packets} * tiling.lanes() * packet_elements(problem.dtype);
  const Count padded_cols = tiling.tile_n + round_up(std::max<Count>(problem.cols - tiling.tile_n, 0), round_cols);
  return priced(rowwise_plan(problem, tiling, request.fitted.counted),
                {{.tile_m = tiling.tile_m, .tile_n = tiling.tile_n, .warps = tiling.warps},
                 1.0 * problem.rows / round_up(problem.rows, tiling.tile_m) * problem.cols / padded_cols},
                request);
}

// The threads of a row decide how much of it they can hold, so `tile_n` follows.
ScheduleSpace simt_rowwise_space(const Request<RowwiseProblem>& request) {
  return {{tile_sides(&Schedule::tile_m, 1, 256, request.problem.rows),
           dimension_of(&Schedule::warps, {4, 8, 16, 32, 2, 1})}};
}

}  // namespace tilecast
