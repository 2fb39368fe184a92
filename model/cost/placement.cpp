#include "model/cost/placement.hpp"

#include <cassert>

namespace tilecast {

Placement place(const PricedLaunch& launch, const Hardware& hardware) {
  Placement placement{.occupancy = occupancy(launch.block, hardware),
                      .sms = usable_sms(launch.cluster_blocks, hardware),
                      .tiles = launch.grid.tiles(),
                      .pattern = launch.pattern ? *launch.pattern : classify(launch.grid)};
  placement.slots = Count{placement.sms} * placement.occupancy.blocks_per_sm;
  assert(placement.slots > 0 && placement.tiles > 0);
  for (const PricedRole& role : launch.roles) {
    for (const PricedAction& action : role.actions) {
      const double runs = runs_per_tile(role, action, placement.pattern);
      for (int operand = 0; operand < max_operands; ++operand) {
        placement.bytes_per_tile[operand] += runs * action.bytes[operand];
      }
    }
  }
  return placement;
}

}  // namespace tilecast
