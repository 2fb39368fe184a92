#pragma once

#include "model/cost/costs.hpp"
#include "model/cost/timing.hpp"
#include "sim/events.hpp"

#include <optional>

namespace tilecast {

struct SimulatorOptions {
  bool skip_ahead = true;           ///< through loops and grids that have settled
  Observer observer;                ///< optional
  std::optional<double> budget_us;  ///< of a CPU's time, as reckoned from the actions, so that answers repeat
};

/// Plays a launch out in events: blocks go to SMs as slots come free, roles wait on their buffers, and actions queue
/// for units and bandwidth.
LaunchTiming simulate(const CostedLaunch& costed, double clock_mhz, const SimulatorOptions& options = {});

}  // namespace tilecast
