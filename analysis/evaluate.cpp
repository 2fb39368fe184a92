#include "analysis/evaluate.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "model/closed_form/settled_clock.hpp"
#include "model/cost/clock.hpp"
#include "model/cost/costs.hpp"
#include "model/cost/limit.hpp"
#include "model/cost/roofline.hpp"
#include "model/cost/timer.hpp"
#include "ops/shared/parts.hpp"
#include "sim/l2_replay.hpp"

namespace tilecast {
namespace {

/// Cards leak unlike amounts, and so settle at unlike clocks under their power cap. Two H100s differed by 3.8% on
/// average, for which a normal distribution holds 80% within 6.1%. It is never more than the cap takes off the clock.
double spread_between_cards(const PricedLaunch& launch, const Hardware& hardware, const Conditions& conditions,
                            double clock_mhz) {
  constexpr double under_the_cap = 0.061;
  if (conditions.load != Load::sustained || conditions.clock_mhz) return 0;
  return std::min(under_the_cap, std::log(highest_clock_mhz(launch, hardware) / clock_mhz));
}

/// A problem that is too large for DRAM still has a time, which is what a larger memory would give.
void warn_if_out_of_memory(const Hardware& hardware, Prediction& prediction) {
  const double needed_gib = prediction.peak_memory_bytes / 0x1p30;
  if (needed_gib <= hardware.dram.size_gib) return;
  prediction.warnings.push_back(
      fmt::format("the inputs{} need more than the {} GiB of the {}; the time assumes that they fit",
                  prediction.workspace_bytes > 0 ? ", outputs and workspace" : " and outputs", hardware.dram.size_gib,
                  hardware.product));
}

void describe_main_launch(const CostedLaunch& costed, Prediction& prediction) {
  const PricedLaunch& launch = costed.launch;
  const Placement& placement = costed.placement;
  prediction.tiles = placement.tiles;
  prediction.blocks = launch.most_blocks < placement.tiles ? launch.most_blocks
                      : launch.persistent                  ? placement.first_wave_tiles()
                                                           : std::llround(placement.tiles * (1 + launch.idle_blocks));
  prediction.blocks_per_sm = placement.occupancy.blocks_per_sm;
  prediction.occupancy_limit = placement.occupancy.limit;
  prediction.usable_sms = placement.sms;
  prediction.waves = placement.waves();
  prediction.wave_efficiency = 1.0 * placement.tiles / placement.slots / placement.waves();
  prediction.threads = launch.block.threads;
  prediction.shared_bytes = launch.block.shared_bytes;
  prediction.registers = launch.block.registers;
}

/// Among many short blocks, one is nearly always at work or about to be. The busiest unit's time says more.
Cycles unit_cycles(const CostedLaunch& costed) {
  ByResource busy{};
  auto cost = costed.costs.begin();
  for (const PricedRole& role : costed.launch.roles) {
    for (const PricedAction& action : role.actions) {
      const double runs = runs_per_tile(role, action, costed.placement.pattern) * costed.placement.tiles;
      for (const Resource unit : {Resource::fma, Resource::special, Resource::shared})
        busy[unit] += runs * cost->on_sm.busy[unit];
      ++cost;
    }
  }
  return std::ranges::max(busy);
}

/// Where the mean SM's time goes during the main launch.
std::vector<TimeShare> breakdown(const CostedLaunch& costed, const LaunchTiming& timing, Cycles matrix_cycles,
                                 double clock_mhz, const Hardware& hardware) {
  const auto mean_us = [&](Cycles summed) { return summed / hardware.sm.count / clock_mhz; };
  const Cycles all = timing.cycles * hardware.sm.count;
  const Cycles occupied = std::min(timing.occupied, all);
  const Cycles matrix = std::min(matrix_cycles, occupied);
  const Cycles working = std::clamp(
      !costed.launch.persistent && matrix_cycles == 0 ? unit_cycles(costed) : timing.working, matrix, occupied);
  return {{"launch", costed.overhead_us},
          {"matrix", mean_us(matrix)},
          {"other_work", mean_us(working - matrix)},
          {"memory_wait", mean_us(occupied - working)},
          {"idle_sms", mean_us(all - occupied)},
          {"other_launches", 0}};
}

/// The simulator is to be done before a kernel of over a millisecond would be. The closed form may put such a kernel
/// well under that.
double simulator_budget_us(double launch_us, double plan_us, std::size_t launches, Cache cache) {
  constexpr double longest_us = 15'000;
  constexpr double long_kernel_us = 750;
  if (plan_us < long_kernel_us) return longest_us;
  const double share = cache == Cache::cold ? 0.7 : 0.45;  // a warm launch may be played cold as well
  return std::min(share * std::max(launch_us, plan_us / 2 / launches), longest_us);
}

constexpr double engines_agree = 0.01;

/// The simulator's blocks can lock into a slow rhythm at one latency and not at a longer one, where jitter would part
/// real ones. A warm launch takes no longer than a cold one and its further write-backs.
Cycles longest_warm_cycles(const PricedPlan& plan, const CostedLaunch& warm, const Hardware& hardware, double clock_mhz,
                           std::optional<double> budget_us) {
  const L2Traffic cold = replay_l2_traffic(warm.launch, warm.placement, CacheRules(plan, hardware, Cache::cold));
  const Bytes further = std::max(warm.traffic.written_back - cold.written_back, 0.0);
  return simulate(cost_launch(warm.launch, warm.placement, cold, hardware), clock_mhz, {.budget_us = budget_us})
             .cycles +
         clock_mhz * further / (1e3 * hardware.dram.bandwidth_gb_s * hardware.dram.write_achieved);
}

}  // namespace

Prediction evaluate(const PricedPlan& plan, const Hardware& hardware, const Conditions& conditions, Engine engine,
                    const SimulatorOptions& options, const std::function<void(const LaunchClock&)>& after_launch) {
  const Bytes compulsory_bytes = plan.compulsory_read_bytes + plan.compulsory_write_bytes;
  Prediction prediction{.schedule = plan.schedule,
                        .roofline_us = roofline_us(plan, hardware, conditions),
                        .flops = plan.flops,
                        .recomputed_flops = plan.recomputed_flops,
                        .launches = static_cast<int>(plan.launches.size()),
                        .tile_efficiency = plan.tile_efficiency,
                        .peak_memory_bytes = compulsory_bytes + plan.unread_bytes + plan.workspace_bytes,
                        .workspace_bytes = plan.workspace_bytes,
                        .compulsory_bytes = compulsory_bytes,
                        .warnings = plan.warnings};
  warn_if_out_of_memory(hardware, prediction);
  const CacheRules rules(plan, hardware, conditions.cache, conditions.timer);
  const double plan_us = engine == Engine::sim && plan.launches.size() > 1 ? rough_time_us(plan, hardware) : 0;
  double other_launches_us = 0;
  for (const PricedLaunch& launch : plan.launches) {
    const Placement placement = place(launch, hardware);
    const L2Traffic traffic =
        (engine == Engine::sim ? replay_l2_traffic : estimate_l2_traffic)(launch, placement, rules);
    const CostedLaunch costed = cost_launch(launch, placement, traffic, hardware);
    auto [clock_mhz, timing] = settle_clock(costed, hardware, conditions);
    if (engine == Engine::sim) {
      const double launch_us = timing.cycles / clock_mhz;
      SimulatorOptions budgeted = options;
      budgeted.budget_us = options.budget_us.value_or(
          simulator_budget_us(launch_us, std::max(plan_us, launch_us), plan.launches.size(), conditions.cache));
      const Cycles by_formulas = std::exchange(timing, simulate(costed, clock_mhz, budgeted)).cycles;
      if (conditions.cache != Cache::cold && timing.cycles > (1 + engines_agree) * by_formulas)
        timing.cycles =
            std::min(timing.cycles, longest_warm_cycles(plan, costed, hardware, clock_mhz, budgeted.budget_us));
    }
    if (after_launch) after_launch({clock_mhz, costed.overhead_us, timing.cycles});

    const LaunchTotals& sum = totals(costed);
    const double time_us = costed.overhead_us + timing.cycles / clock_mhz;
    prediction.time_us += time_us;
    prediction.traffic.dram_read += sum.dram_read + (conditions.cache == Cache::cold ? launch.code_bytes : 0);
    prediction.traffic.dram_write += traffic.written_back;
    prediction.traffic.l2_to_sm += sum.l2_to_sm;
    prediction.traffic.shared += std::max(sum.work.shared_bytes - sum.work.l1_bytes, 0.0);
    if (&launch != &plan.main()) {
      other_launches_us += time_us;
      continue;
    }
    describe_main_launch(costed, prediction);
    prediction.clock_mhz = clock_mhz;
    prediction.bound = limiting_resource(costed, timing.cycles, clock_mhz);
    prediction.breakdown = breakdown(costed, timing, sum.matrix_cycles, clock_mhz, hardware);
  }
  prediction.breakdown.back().time_us = other_launches_us;
  const double in_the_timer_us =
      std::max(timer_us(plan, hardware, conditions.timer), host_paced_us(conditions) - prediction.time_us);
  prediction.breakdown.front().time_us += in_the_timer_us;
  prediction.time_us += in_the_timer_us;
  if (prediction.traffic.l2_to_sm > 0)
    prediction.l2_hit_rate = std::clamp(1 - prediction.traffic.dram_read / prediction.traffic.l2_to_sm, 0.0, 1.0);

  if (conditions.clock_mhz > prediction.clock_mhz) {
    prediction.warnings.push_back(fmt::format("the {} steps down to {:g} MHz while its tensor cores are in use",
                                              hardware.product, prediction.clock_mhz));
  }
  const double spread = std::exp(spread_between_cards(plan.main(), hardware, conditions, prediction.clock_mhz));
  prediction.time_low_us = prediction.time_us / spread * plan.doubt[0];
  prediction.time_high_us = prediction.time_us * spread * plan.doubt[1];
  return prediction;
}

}  // namespace tilecast
