#include "analysis/explain/formulas.hpp"

#include <utility>

#include "model/cost/clock.hpp"
#include "model/cost/costs.hpp"
#include "model/cost/roofline.hpp"
#include "ops/words.hpp"
#include "sim/l2_replay.hpp"

namespace tilecast {
namespace {

constexpr double least_share_shown = 0.02;  // of the whole time

/// What a mean tile asks of its SM, and for how many cycles it occupies each resource.
struct TileLoad {
  LaunchTotals amounts;
  Bytes loaded = 0;
  Bytes stored = 0;
  ByResource busy{};
};

TileLoad load_of_a_tile(const CostedLaunch& costed, Count tiles_on_sm, double clock_mhz) {
  const Placement& placement = costed.placement;
  TileLoad load{totals(costed)};
  load.amounts.work = load.amounts.work.times(1.0 / placement.tiles);
  for (std::size_t index = 0; index < costed.launch.operands.size(); ++index) {
    (costed.launch.operands[index].written ? load.stored : load.loaded) += placement.bytes_per_tile[index];
  }
  const double early = 1.0 * placement.first_wave_tiles() / placement.tiles;
  for (const auto& [wave, share] : {std::pair{Wave::first, early}, {Wave::later, 1 - early}}) {
    const ActionCost* cost = costed.costs.data();
    for (const PricedRole& role : costed.launch.roles) {
      for (const PricedAction& action : role.actions) {
        const ByResource busy = (cost++)->demand({clock_mhz, 1.0 * placement.tiles / tiles_on_sm, wave}).busy;
        const double runs = share * runs_per_tile(role, action, placement.pattern);
        for (std::size_t unit = 0; unit < resource_count; ++unit) load.busy[unit] += runs * busy[unit];
      }
    }
  }
  load.busy[Resource::matrix] = load.amounts.matrix_cycles / placement.tiles;
  return load;
}

std::vector<Formula> resource_formulas(const CostedLaunch& costed, const Prediction& prediction,
                                       const Hardware& hardware) {
  const PricedLaunch& launch = costed.launch;
  const Count tiles = ceil_div(costed.placement.tiles, costed.placement.sms);
  const TileLoad load = load_of_a_tile(costed, tiles, prediction.clock_mhz);
  const auto time_us = [&](Cycles cycles) { return tiles * cycles / prediction.clock_mhz; };

  std::vector<Formula> formulas;
  // The share of the peak is whatever the cost model makes of it: achieved rates, conflicts, narrow requests, queues.
  const auto add = [&](const char* name, Cycles cycles, double amount, std::string_view unit, double peak,
                       std::string_view what) {
    if (amount <= 0 || cycles <= 0) return;
    formulas.push_back({name,
                        fmt::format("{} × {}{} / ({} {}/clock × {:.3g}) / {} MHz", number_of_things(tiles, "tile"),
                                    prefixed(amount, unit), what, figure(peak), unit, amount / peak / cycles,
                                    figure(prediction.clock_mhz)),
                        time_us(cycles)});
  };
  const PricedWork& work = load.amounts.work;
  add(launch.path == MatrixPath::fma ? "fma" : "tensor", load.busy[Resource::matrix], work.matrix_flops, "FLOP",
      matrix_flops_per_clock(launch, hardware), "");
  add("fma", load.busy[Resource::fma], work.fma_ops, "op", hardware.sm.fp32_flops_per_clock / 2, "");
  add("special", load.busy[Resource::special], work.special_ops, "op", hardware.sm.special_results_per_clock, "");
  add("shared", load.busy[Resource::shared], work.shared_bytes, "B", hardware.shared.bytes_per_clock, "");
  add("l2", load.busy[Resource::load_link], load.loaded, "B", hardware.l2.sm_read_bytes_per_clock, " loaded");
  add("l2", std::max(load.busy[Resource::store_link], load.busy[Resource::l2_write]), load.stored, "B",
      hardware.l2.sm_write_bytes_per_clock, " stored");

  const Bytes dram_bytes = costed.traffic.dram_read() + costed.traffic.written_back;
  if (const double dram_us = time_us(load.busy[Resource::dram]); dram_us > 0) {
    const double peak_gb_s = hardware.dram.bandwidth_gb_s;
    formulas.push_back({"dram",
                        fmt::format("{} / ({} GB/s × {:.3g})", prefixed(dram_bytes, "B"), figure(peak_gb_s),
                                    dram_bytes / (1e3 * peak_gb_s) / dram_us),
                        dram_us});
  }
  std::erase_if(formulas, [&](const Formula& formula) {
    return formula.time_us < least_share_shown * prediction.time_us && formula.name != prediction.bound;
  });
  return formulas;
}

Formula roofline_formula(const PricedPlan& plan, const Predicted& subject, const Hardware& hardware) {
  const auto [flops_per_us, compulsory, kept] = roofline_terms(plan, hardware, subject.request.conditions);
  return {"roofline",
          fmt::format("max({} / {}, ({} - {} in L2) / {} GB/s)", prefixed(plan.flops, "FLOP"),
                      prefixed(1e6 * flops_per_us, "FLOP/s"), prefixed(compulsory, "B"), prefixed(kept, "B"),
                      figure(hardware.dram.bandwidth_gb_s)),
          subject.prediction.roofline_us};
}

Formula sum_formula(const Prediction& prediction) {
  std::vector<std::string> terms;
  for (const auto& [name, time_us] : prediction.breakdown) {
    if (time_us > prediction.time_us / 1e4) terms.push_back(fmt::format("{} {}", figure(time_us), name));
  }
  return {"time", fmt::format("{}", fmt::join(terms, " + ")), prediction.time_us};
}

}  // namespace

std::vector<Formula> formulas_of(const Predicted& subject, const PricedPlan& plan, const Hardware& hardware) {
  const PricedLaunch& launch = plan.main();
  const Placement placement = place(launch, hardware);
  const auto traffic_of = subject.request.engine == Engine::sim ? replay_l2_traffic : estimate_l2_traffic;
  const L2Traffic traffic =
      traffic_of(launch, placement,
                 CacheRules(plan, hardware, subject.request.conditions.cache, subject.request.conditions.timer));
  std::vector<Formula> formulas =
      resource_formulas(cost_launch(launch, placement, traffic, hardware), subject.prediction, hardware);
  formulas.push_back(roofline_formula(plan, subject, hardware));
  formulas.push_back(sum_formula(subject.prediction));
  return formulas;
}

}  // namespace tilecast
