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
      const auto add = [&](double wave_tiles, const ByResource& each) {
        for (std::size_t resource = 1; resource < resource_count; ++resource)
          busy[resource] += runs * wave_tiles * each[resource];
      };
      busy[Resource::matrix] += runs * tiles * cost->matrix_cycles;
      if (cost->moves || cost->tile) {
        add(first_tiles, cost->busy({clock_mhz, placement.tiles / tiles, Wave::first}));
        if (tiles > first_tiles)
          add(tiles - first_tiles, cost->busy({clock_mhz, placement.tiles / tiles, Wave::later}));
      } else {
        add(tiles, cost->on_sm.busy);
      }
      ++cost;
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
