#pragma once

#include <cstddef>

#include "base/small_vector.hpp"
#include "model/cost/priced_plan.hpp"

namespace tilecast {

/// A role of the engines in the making.
struct Track {
  static constexpr std::size_t usual_actions = 10;

  SmallVector<PricedAction, usual_actions> actions;
  SmallVector<SmCost, usual_actions> costs;
  SmallVector<Cycles, usual_actions> on_units;
  int warps = 1;
  int copies = 1;

  struct Added {
    PricedAction& action;
    SmCost& cost;
    Cycles& on_units;
  };

  bool empty() const { return actions.empty(); }
  void clear();

  /// A further action, which does and costs nothing until it is filled in. The references last until the next one.
  Added add(Phase phase) {
    const Added added{actions.emplace_back(), costs.emplace_back(), on_units.emplace_back() = 0};
    added.action.phase = phase;
    return added;
  }

  /// Makes it the launch's next role.
  void add_to(PricedLaunch& launch) const;

  /// Of the actions in the loop, one after another.
  Cycles step_cycles() const;

  /// Its loads go out no faster than the other track's loop can ask for them.
  void keep_pace_with(const Track& asking);

  /// Puts the other's actions before its own of the same phase.
  void take_in(const Track& other);

  /// Sees to it that the first action is work of that phase, which waits for nothing.
  void open_with_work(Phase phase);

  /// Nothing of a block runs before it has been set up on its SM.
  void delay(Phase first, Cycles cycles);

  /// The slot comes free at the end of the last action, or of an empty one if that frees another already.
  void free_slot(int buffer, Phase phase);
};

}  // namespace tilecast
