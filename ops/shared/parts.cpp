#include "ops/shared/parts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "model/closed_form/closed_form.hpp"
#include "model/closed_form/settled_clock.hpp"
#include "model/cost/clock.hpp"
#include "model/plan/occupancy.hpp"

namespace tilecast {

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

void warn_of_spills(const Registers& registers, PricedPlan& plan) {
  if (registers.spilled < 1) return;
  plan.warnings.push_back(
      fmt::format("each thread needs about {:.0f} registers and has {}, so it spills, and the time includes that; use "
                  "more warps or a smaller tile",
                  registers.allocated + registers.spilled, registers.allocated));
}

double rough_time_us(const PricedPlan& plan, const Hardware& hardware, RoughClock clock) {
  const CacheRules rules(plan, hardware, Cache::cold);
  double time_us = 0;
  for (const PricedLaunch& launch : plan.launches) {
    const Placement placement = place(launch, hardware);
    const L2Traffic traffic = estimate_l2_traffic(launch, placement, rules);
    const CostedLaunch costed = cost_launch(launch, placement, traffic, hardware);
    const double highest_mhz = highest_clock_mhz(launch, hardware);
    const auto [clock_mhz, timing] = clock == RoughClock::settled
                                         ? settle_clock(costed, hardware, {})
                                         : SettledClock{highest_mhz, closed_form(costed, highest_mhz)};
    time_us += costed.overhead_us + timing.cycles / clock_mhz;
  }
  return time_us;
}

void Fastest::offer(Lowered candidate, double handicap) {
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

}  // namespace tilecast
