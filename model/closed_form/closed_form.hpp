#pragma once

#include "model/closed_form/block_bounds.hpp"
#include "model/cost/costs.hpp"
#include "model/cost/timing.hpp"

namespace tilecast {

/// Times a launch by formulas: the first wave, the full waves after it, and the tail.
LaunchTiming closed_form(const BlockOutline& outline, double clock_mhz);

inline LaunchTiming closed_form(const CostedLaunch& costed, double clock_mhz) {
  return closed_form(BlockOutline(costed), clock_mhz);
}

}  // namespace tilecast
