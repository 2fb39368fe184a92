#include "model/cost/timer.hpp"

#include <algorithm>

#include "model/hardware/mechanisms.hpp"

namespace tilecast {

double timer_us(const PricedPlan& plan, const Hardware& hardware, TimerKind timer) {
  if (timer == TimerKind::device) return 0;
  const Mechanisms& costs = *hardware.mechanisms;
  if (timer == TimerKind::graph) return costs.events_us / graph_calls;  // a graph leaves no gaps between its launches
  const double launches = std::ssize(plan.launches) + std::ranges::count(plan.launches, true, &PricedLaunch::clears);
  return costs.events_us + (launches - 1) * costs.stream_gap_us;
}

double host_paced_us(const Conditions& conditions) {
  constexpr double replay_us = 25;  // hand-set: in which Python records two events and launches a graph between them
  if (conditions.timer != TimerKind::graph) return 0;
  const int replays = conditions.cache == Cache::rotating ? rotating_sets : 1;
  return replay_us / (replays * graph_calls);
}

}  // namespace tilecast
