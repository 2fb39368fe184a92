#pragma once

#include <vector>

#include "model/cost/transfers.hpp"

namespace tilecast {

struct LaunchWeight {
  double flops = 0;   ///< that its instructions do
  Cycles cycles = 0;  ///< of all its tiles' actions, end to end, by which the main launch is told
};

/// Turns a launch's roles into those of the engines, with their operands and costs. Asynchronous copies become roles of
/// their own. `priced` must have its block, grid and matrix instruction.
LaunchWeight price_roles(const Plan& plan, const Launch& launch, const Hardware& hardware, History& history,
                         PricedLaunch& priced);

}  // namespace tilecast
