#include "sim/price_list.hpp"

#include <algorithm>
#include <cmath>

namespace tilecast {
namespace {

constexpr double ticks_in_a_cycle = 1024;
constexpr int sharer_digits = 8;

Cycles on_the_tick(Cycles cycles) { return std::ceil(cycles * ticks_in_a_cycle) / ticks_in_a_cycle; }

double rounded_up(double sharers) {
  const int scale = sharer_digits - 1 - std::ilogb(sharers);
  return std::ldexp(std::ceil(std::ldexp(sharers, scale)), -scale);
}

}  // namespace

Price::Price(const Demand& demand, const Demand& fullest)
    : duration(on_the_tick(demand.duration)),
      latency(on_the_tick(demand.latency - (demand.duration - fullest.duration))),
      round_trip(on_the_tick(fullest.duration + demand.latency + std::min(demand.queueing, fullest.queueing))),
      borrows(demand.borrows) {
  for (std::size_t resource = 0; resource < resource_count; ++resource) {
    if (demand.busy[resource] == 0) continue;
    claims_[count_++] = {resource, on_the_tick(demand.busy[resource])};
    if (resource < sm_resource_count) on_sm_ = count_;
  }
}

const Prices& PriceList::find(int blocks, Count all_blocks) {
  const int most_blocks = std::max(blocks, static_cast<int>(ceil_div(all_blocks, costed_.placement.sms)));
  const double sharers = rounded_up(static_cast<double>(all_blocks) / blocks);
  const auto [found, is_new] = prices_.try_emplace({blocks, most_blocks, sharers});
  if (!is_new) return found->second;
  for (const Wave wave : {Wave::first, Wave::later}) {
    std::vector<Price>& prices = found->second[static_cast<std::size_t>(wave)];
    prices.reserve(costed_.costs.size());
    for (const ActionCost& cost : costed_.costs) {
      const Demand demand = cost.demand({clock_mhz_, sharers, wave, 1.0 * blocks});
      const bool lags = blocks < most_blocks && demand.busy[Resource::load_link] > 0;
      prices.emplace_back(
          demand, lags ? cost.demand({clock_mhz_, sharers * blocks / most_blocks, wave, 1.0 * most_blocks}) : demand);
    }
  }
  return found->second;
}

}  // namespace tilecast
