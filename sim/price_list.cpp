#include "sim/price_list.hpp"

#include <cmath>

namespace tilecast {
namespace {

constexpr double ticks_in_a_cycle = 1024;
constexpr int sharer_digits = 8;

Cycles on_the_tick(Cycles cycles) { return std::ceil(cycles * ticks_in_a_cycle) / ticks_in_a_cycle; }

}  // namespace

Price::Price(const Demand& demand)
    : duration(on_the_tick(demand.duration)),
      latency(on_the_tick(demand.latency)),
      loaded_latency(on_the_tick(demand.latency + demand.queueing)) {
  for (std::size_t resource = 0; resource < resource_count; ++resource) {
    if (demand.busy[resource] == 0) continue;
    claims_[count_++] = {resource, on_the_tick(demand.busy[resource])};
    if (resource < sm_resource_count) on_sm_ = count_;
  }
}

const Prices& PriceList::at(int blocks, Count all_blocks) {
  const double sharers = static_cast<double>(all_blocks) / blocks;
  const int scale = sharer_digits - 1 - std::ilogb(sharers);
  const double rounded = std::ldexp(std::ceil(std::ldexp(sharers, scale)), -scale);
  const auto [found, is_new] = prices_.try_emplace({blocks, rounded});
  if (!is_new) return found->second;
  for (const Wave wave : {Wave::first, Wave::later}) {
    std::vector<Price>& prices = found->second[static_cast<std::size_t>(wave)];
    prices.reserve(costed_.costs.size());
    for (const ActionCost& cost : costed_.costs)
      prices.emplace_back(cost.demand({clock_mhz_, rounded, wave, 1.0 * blocks}));
  }
  return found->second;
}

}  // namespace tilecast
