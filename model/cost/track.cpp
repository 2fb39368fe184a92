#include "model/cost/track.hpp"

#include <utility>

namespace tilecast {

void Track::clear() {
  actions.clear();
  costs.clear();
  on_units.clear();
}

void Track::add_to(PricedLaunch& launch) const {
  if (empty()) return;
  launch.roles.push_back({{actions.begin(), actions.end()}, warps, copies});
  launch.sm_costs.insert(launch.sm_costs.end(), costs.begin(), costs.end());
}

Cycles Track::step_cycles() const {
  Cycles cycles = 0;
  for (std::size_t at = 0; at < costs.size(); ++at) cycles += actions[at].phase == Phase::loop ? costs[at].duration : 0;
  return cycles;
}

void Track::keep_pace_with(const Track& asking) {
  const Cycles on_link = step_cycles();
  for (std::size_t at = 0; at < costs.size() && on_link > 0; ++at) {
    if (actions[at].phase == Phase::loop) costs[at].asking = asking.step_cycles() * costs[at].duration / on_link;
  }
}

void Track::take_in(const Track& other) {
  Track both;
  both.warps = other.warps;
  for (const Phase phase : {Phase::prologue, Phase::loop, Phase::epilogue}) {
    for (const Track* track : {&other, static_cast<const Track*>(this)}) {
      for (std::size_t at = 0; at < track->costs.size(); ++at) {
        if (track->actions[at].phase != phase) continue;
        both.actions.push_back(track->actions[at]);
        both.costs.push_back(track->costs[at]);
        both.on_units.push_back(track->on_units[at]);
      }
    }
  }
  *this = both;
}

void Track::open_with_work(Phase phase) {
  const PricedAction& first = actions.front();
  if (first.kind == PricedAction::Kind::work && first.phase == phase && first.takes == no_buffer) return;
  actions.push_front({.phase = phase});
  costs.push_front({});
  on_units.push_front(0);
}

void Track::delay(Phase first, Cycles cycles) {
  if (cycles == 0) return;
  open_with_work(first);
  costs.front().duration += cycles;
}

void Track::free_slot(int buffer, Phase phase) {
  PricedAction& last = actions.back();
  if (last.takes == buffer && last.frees == no_buffer) {
    last.holds = false;
  } else if (last.freed_buffer() == no_buffer && last.kind == PricedAction::Kind::work) {
    last.frees = buffer;
  } else {
    add(phase).action.frees = buffer;
  }
}

}  // namespace tilecast
