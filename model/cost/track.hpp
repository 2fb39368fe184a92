#pragma once

#include <vector>

#include "model/cost/priced_plan.hpp"

namespace tilecast {

/// A role of the engines in the making.
struct Track {
  PricedRole role;
  std::vector<SmCost> costs;
  std::vector<Cycles> on_units;

  bool empty() const { return role.actions.empty(); }
  PricedAction& add(const PricedAction& action, const SmCost& cost = {}, Cycles units = 0);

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
