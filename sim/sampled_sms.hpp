#pragma once

#include <optional>

#include "model/cost/costs.hpp"
#include "model/cost/timing.hpp"

namespace tilecast {

/// Times a grid of unequal tiles within about `budget_us` of a CPU's time. A `Sketch` deals the tiles out, and only a
/// few SMs are played, which sets the sketch's pace. Gives nothing if all the SMs can be played in that time.
std::optional<LaunchTiming> play_sampled_sms(const CostedLaunch& costed, double clock_mhz, double budget_us);

}  // namespace tilecast
