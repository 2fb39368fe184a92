#include "model/cost/track.hpp"

#include <utility>

namespace tilecast {

PricedAction& Track::add(const PricedAction& action, const SmCost& cost, Cycles units) {
  if (empty()) {
    constexpr std::size_t usual_actions = 8;
    role.actions.reserve(usual_actions);
    costs.reserve(usual_actions);
    on_units.reserve(usual_actions);
  }
  costs.push_back(cost);
  on_units.push_back(units);
  return role.actions.emplace_back(action);
}

Cycles Track::step_cycles() const {
  Cycles cycles = 0;
  for (std::size_t at = 0; at < costs.size(); ++at)
    cycles += role.actions[at].phase == Phase::loop ? costs[at].duration : 0;
  return cycles;
}

void Track::keep_pace_with(const Track& asking) {
  const Cycles on_link = step_cycles();
  for (std::size_t at = 0; at < costs.size() && on_link > 0; ++at) {
    if (role.actions[at].phase == Phase::loop) costs[at].asking = asking.step_cycles() * costs[at].duration / on_link;
  }
}

void Track::take_in(const Track& other) {
  Track both{.role = {.warps = other.role.warps}};
  for (const Phase phase : {Phase::prologue, Phase::loop, Phase::epilogue}) {
    for (const Track* track : {&other, static_cast<const Track*>(this)}) {
      for (std::size_t at = 0; at < track->costs.size(); ++at) {
        if (track->role.actions[at].phase == phase)
          both.add(track->role.actions[at], track->costs[at], track->on_units[at]);
      }
    }
  }
  *this = std::move(both);
}

void Track::open_with_work(Phase phase) {
  const PricedAction& first = role.actions.front();
  if (first.kind == PricedAction::Kind::work && first.phase == phase && first.takes == no_buffer) return;
  role.actions.insert(role.actions.begin(), {.phase = phase});
  costs.emplace(costs.begin());
  on_units.insert(on_units.begin(), 0);
}

void Track::delay(Phase first, Cycles cycles) {
  if (cycles == 0) return;
  open_with_work(first);
  costs.front().duration += cycles;
}

void Track::free_slot(int buffer, Phase phase) {
  PricedAction& last = role.actions.back();
  if (last.takes == buffer && last.frees == no_buffer) {
    last.holds = false;
  } else if (last.freed_buffer() == no_buffer && last.kind == PricedAction::Kind::work) {
    last.frees = buffer;
  } else {
    add({.phase = phase, .frees = buffer});
  }
}

}  // namespace tilecast
