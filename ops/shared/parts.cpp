#include "ops/shared/parts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "model/closed_form/closed_form.hpp"
#include "model/closed_form/settled_clock.hpp"
#include "model/cost/clock.hpp"
#include "model/plan/occupancy.hpp"

namespace tilecast {
namespace {

constexpr int streaming_threads = 256;
constexpr int streaming_registers = 32;

bool is_strided(const RowAccess& access) { return access.row_bytes < access.pitch_bytes; }

/// The bytes that a row takes up in whole lines or sectors, beyond its own, over its own. No request is longer than a
/// line.
double straddled_share(const RowAccess& access, int unit_bytes) {
  if (!is_strided(access)) return 0;
  const int aligned_to = alignment(access.pitch_bytes | access.row_bytes, unit_bytes);
  return static_cast<double>(unit_bytes - aligned_to) / std::min<Count>(access.row_bytes, line_bytes);
}

double extra_accesses(const RowAccess& access) { return 1.0 * widest_access_bytes / access.vector_bytes - 1; }

/// Each thread reads 16 bytes from each of `passes` parts of the input, all at once, and writes once.
PricedLaunch streaming_launch(PricedOperand input, int passes, Bytes output_size, const Tuning& tuning) {
  const double blocks = std::ceil(input.size / passes / (streaming_threads * widest_access_bytes));
  PricedLaunch launch{.block = {streaming_threads, streaming_registers, 0}, .startup_us = tuning.reduce_startup_us};
  launch.grid.extent[0] = static_cast<Count>(std::min(blocks, static_cast<double>(max_count)));
  launch.operands = {input, {.size = output_size, .written = true}};
  const PricedWork adding{.fma_ops = input.size / register_bytes / blocks, .wait = tuning.reduce_step_cycles * passes};
  launch.roles = {{.actions = {{.kind = PricedAction::Kind::load, .bytes = {input.size / blocks}},
                               {.work = adding},
                               {.kind = PricedAction::Kind::store, .bytes = {0, output_size / blocks}}},
                   .warps = streaming_threads / warp_threads}};
  return launch;
}

}  // namespace

double read_cost(const RowAccess& access, const Tuning& tuning) {
  return 1 + tuning.split_line_cost * straddled_share(access, line_bytes) +
         tuning.split_sector_cost * straddled_share(access, sector_bytes) +
         tuning.narrow_load_cost * extra_accesses(access);
}

double write_cost(const RowAccess& access, const Tuning& tuning) {
  return tuning.store_cost * (1 + tuning.split_store_cost * straddled_share(access, sector_bytes) +
                              tuning.narrow_store_cost * extra_accesses(access));
}

double dram_cost(const RowAccess& access, const Tuning& tuning) {
  return 1 + (is_strided(access) ? tuning.strided_row_cost * line_bytes / access.row_bytes : 0);
}

Registers allocate_registers(double wanted, double essential, int threads, const Context& request) {
  const int limit = register_limit(threads, request.hardware);
  const int natural = static_cast<int>(std::lround(std::min<double>(std::max(wanted, essential), limit)));
  const int allocated = request.pinned.registers.value_or(std::max(natural, 1));
  return {allocated, std::max(essential - allocated, 0.0)};
}

Count accumulator_columns(Count accumulators, MatrixPath path, const Hardware& hardware) {
  const bool in_tensor_memory =
      path == MatrixPath::async_mma && std::ranges::count(hardware.tensor.instructions, TensorInstruction::tcgen05) > 0;
  return in_tensor_memory ? ceil_div(accumulators, tensor_memory_lanes) : 0;
}

Bytes spill_bytes(const Registers& registers, int threads, const Tuning& tuning) {
  return 2 * registers.spilled * register_bytes * threads * tuning.spill_cost;
}

void warn_of_spills(const Registers& registers, PricedPlan& plan) {
  if (registers.spilled < 1) return;
  plan.warnings.push_back(
      fmt::format("each thread needs about {:.0f} registers and has {}, so it spills, and the time includes that; use "
                  "more warps or a smaller tile",
                  registers.allocated + registers.spilled, registers.allocated));
}

PricedLaunch reduction_launch(Count elements, int splits, DType out, const Tuning& tuning) {
  const Bytes partial_size = element_bytes(DType::fp32) * elements * splits;
  return streaming_launch({.size = partial_size, .from_last_launch = true}, splits, element_bytes(out) * elements,
                          tuning);
}

PricedLaunch copy_launch(Bytes size, const Tuning& tuning) { return streaming_launch({.size = size}, 1, size, tuning); }

double rough_time_us(const PricedPlan& plan, const Hardware& hardware, RoughClock clock) {
  const CacheRules rules(plan, hardware, Cache::cold);
  double time_us = 0;
  for (const PricedLaunch& launch : plan.launches) {
    Placement placement = place(launch, hardware);
    const L2Traffic traffic = estimate_l2_traffic(launch, placement, rules);
    const CostedLaunch costed = cost_launch(launch, std::move(placement), traffic, hardware);
    const double highest_mhz = highest_clock_mhz(launch, hardware);
    const auto [clock_mhz, timing] = clock == RoughClock::settled
                                         ? settle_clock(costed, hardware, {})
                                         : SettledClock{highest_mhz, closed_form(costed, highest_mhz)};
    time_us += costed.overhead_us + timing.cycles / clock_mhz;
  }
  return time_us;
}

void Fastest::offer(Lowered candidate, double handicap) {
  if (const PricedPlan* plan = std::get_if<PricedPlan>(&candidate)) {
    if (auto refusal = require_fit(*plan, hardware_)) candidate = std::move(*refusal);
  }
  const PricedPlan* plan = std::get_if<PricedPlan>(&candidate);
  const PricedPlan* leader = best_ ? std::get_if<PricedPlan>(&*best_) : nullptr;
  if (plan && leader) {
    if (!best_us_) best_us_ = rough_time_us(*leader, hardware_) * (1 + best_handicap_);
    const double time_us = rough_time_us(*plan, hardware_) * (1 + handicap);
    if (time_us >= *best_us_) return;
    best_us_ = time_us;
  }
  if (!plan && best_) return;
  best_ = std::move(candidate);
  best_handicap_ = handicap;
}

PricedPlan with_pinned_registers(PricedPlan plan, const Context& request) {
  for (PricedLaunch& launch : plan.launches)
    launch.block.registers = request.pinned.registers.value_or(launch.block.registers);
  return plan;
}

}  // namespace tilecast
