#pragma once

#include "model/cost/conditions.hpp"
#include "model/cost/priced_plan.hpp"
#include "model/hardware/hardware.hpp"

namespace tilecast {

/// What a timer counts beside the launches' own times: its events, and the gaps between the launches.
double timer_us(const PricedPlan& plan, const Hardware& hardware, TimerKind timer);

}  // namespace tilecast
