#include "model/cost/placement.hpp"

#include <cassert>

namespace tilecast {

// Blocks that each have many tiles run in rounds of their own, and the most loaded SM decides how long those take.
std::pair<int, Occupancy> residence(const PricedLaunch& launch, const Hardware& hardware) {
  const int sms = usable_sms(launch.cluster_blocks, hardware);
  const Occupancy fitting = occupancy(launch.block, hardware);
  if (launch.most_blocks >= launch.grid.tiles()) return {sms, fitting};
  const Count at_once = ceil_div(launch.most_blocks, ceil_div(launch.most_blocks, Count{sms} * fitting.blocks_per_sm));
  const auto each = static_cast<int>(ceil_div(at_once, sms));
  return {static_cast<int>(round_up(ceil_div(at_once, each), launch.cluster_blocks)),
          {each, each < fitting.blocks_per_sm ? "blocks" : fitting.limit}};
}

Placement place(const PricedLaunch& launch, const Hardware& hardware) {
  const auto [sms, held] = residence(launch, hardware);
  Placement placement;
  placement.occupancy = held;
  placement.sms = sms;
  placement.tiles = launch.grid.tiles();
  placement.pattern = launch.pattern ? *launch.pattern : classify(launch.grid);
  placement.slots = Count{placement.sms} * placement.occupancy.blocks_per_sm;
  assert(placement.slots > 0 && placement.tiles > 0);
  for (const PricedRole& role : launch.roles) {
    for (const PricedAction& action : role.actions) {
      if (action.kind == PricedAction::Kind::work) continue;
      const double runs = runs_per_tile(role, action, placement.pattern);
      for (int operand = 0; operand < max_operands; ++operand) {
        placement.bytes_per_tile[operand] += runs * action.bytes[operand];
      }
    }
  }
  return placement;
}

}  // namespace tilecast
