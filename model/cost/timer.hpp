#pragma once

#include "model/cost/conditions.hpp"
#include "model/cost/priced_plan.hpp"
#include "model/hardware/hardware.hpp"

namespace tilecast {

/// What a timer counts beside the launches' own times: its events, and the gaps between the launches.
double timer_us(const PricedPlan& plan, const Hardware& hardware, TimerKind timer);

/// The least that a timer reports for a call, since the host has to launch it. Benchmarks that rotate their operands
/// have a replay for each set between their events, and others only one.
double host_paced_us(const Conditions& conditions);

}  // namespace tilecast
