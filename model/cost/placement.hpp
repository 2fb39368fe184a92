#pragma once

#include <array>
#include <utility>

#include "model/cost/priced_plan.hpp"
#include "model/hardware/hardware.hpp"
#include "model/plan/occupancy.hpp"

namespace tilecast {

/// How a launch falls on a GPU: its waves, and what it asks of L2.
struct Placement {
  Occupancy occupancy;
  int sms = 0;      ///< usable ones
  Count slots = 0;  ///< blocks that run at once
  Count tiles = 0;
  TilePattern pattern;
  std::array<Bytes, max_operands> bytes_per_tile{};  ///< delivered to an SM or stored by it, for a mean tile

  Count waves() const { return ceil_div(tiles, slots); }
  Count first_wave_tiles() const { return tiles < slots ? tiles : slots; }
};

/// The SMs that a launch uses, and its blocks on each. They must fit the GPU.
std::pair<int, Occupancy> residence(const PricedLaunch& launch, const Hardware& hardware);
Placement place(const PricedLaunch& launch, const Hardware& hardware);

/// How often a mean tile runs an action.
inline double runs_per_tile(const PricedRole& role, const PricedAction& action, const TilePattern& pattern) {
  return role.copies * (action.phase == Phase::loop ? pattern.mean_steps : 1);
}

}  // namespace tilecast
