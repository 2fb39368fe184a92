#include "model/cost/limit.hpp"

#include <algorithm>
#include <array>

namespace tilecast {

std::string_view limiting_resource(const CostedLaunch& costed, Cycles cycles, double clock_mhz) {
  if (costed.overhead_us * clock_mhz > cycles) return "launch";
  const Placement& placement = costed.placement;
  const auto tiles = static_cast<double>(ceil_div(placement.tiles, placement.sms));
  const double first_tiles = tiles * placement.first_wave_tiles() / placement.tiles;

  ByResource busy{};
  auto cost = costed.costs.begin();
  for (const PricedRole& role : costed.launch.roles) {
    for (const PricedAction& action : role.actions) {
      const double runs = runs_per_tile(role, action, placement.pattern);
      Demand first = cost->demand({clock_mhz, placement.tiles / tiles, Wave::first});
      Demand later =
          cost->moves || cost->tile ? cost->demand({clock_mhz, placement.tiles / tiles, Wave::later}) : first;
      first.busy[Resource::matrix] = later.busy[Resource::matrix] = (cost++)->matrix_cycles;
      for (std::size_t resource = 0; resource < resource_count; ++resource) {
        busy[resource] += runs * (first_tiles * first.busy[resource] + (tiles - first_tiles) * later.busy[resource]);
      }
    }
  }
  const auto* busiest = std::ranges::max_element(busy);
  if (const Cycles dispatch = (placement.tiles - 1) * costed.block_us * clock_mhz;
      dispatch > std::max(*busiest, cycles / 2))
    return "dispatch";
  if (*busiest < cycles / 2) return "latency";
  const std::array<std::string_view, resource_count> names{
      costed.launch.path == MatrixPath::fma ? "fma" : "tensor", "fma", "special", "shared", "l2", "l2", "l2", "dram"};
  return names[busiest - busy.begin()];
}

}  // namespace tilecast
