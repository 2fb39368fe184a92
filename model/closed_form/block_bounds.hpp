#pragma once

#include <optional>

#include "model/cost/costs.hpp"

namespace tilecast {

/// A cost that has a part for each tile and a part for each step.
struct LinearCost {
  Cycles fixed = 0;
  Cycles per_step = 0;

  Cycles& part(Phase phase) { return phase == Phase::loop ? per_step : fixed; }
  Cycles at(double steps) const { return fixed + steps * per_step; }
};

/// What the bounds need of a launch's actions in any situation. Most are plain work, whose demand hardly changes.
struct BlockOutline {
  struct Entry {
    const PricedAction* action = nullptr;
    const ActionCost* cost = nullptr;
    bool varies = false;  ///< its demand has to be worked out in each situation
    Cycles busiest = 0;   ///< of the SM's resources, if it does not
  };

  explicit BlockOutline(const CostedLaunch& launch);

  const CostedLaunch& costed;
  SmallVector<Entry, 16> entries;  ///< of each role in turn
  ByResource busy_fixed{};         ///< by those that do not vary, and so is the next
  ByResource busy_per_step{};
};

/// Bounds on the pace of the blocks of one SM, in one situation. A block is as slow as the worst of its critical
/// path, its busiest resource, and the round trip of its buffers' slots.
class BlockBounds {
 public:
  BlockBounds(const BlockOutline& outline, const Situation& situation);

  /// From the start to the end of blocks that start together.
  Cycles together(double steps) const { return together(steps, blocks_); }
  Cycles together(double steps, double blocks) const;

  /// The same where further blocks follow, whose loads go on beside the last of these.
  Cycles opening(double steps, double later_waves) const;

  /// From the end of one tile in each block to the end of the next.
  Cycles round(double steps) const;

  /// What a tile in each block needs of the SM's share of the chip's write and DRAM bandwidth.
  Cycles on_chip(double steps) const { return blocks_ * busiest(steps, sm_resource_count, resource_count); }

  /// Blocks of one step take turns at the SM's units and at DRAM. When both are nearly full, each sometimes idles.
  Cycles in_turn(double steps) const;

  /// By which each of the blocks that start together falls behind the one before: its first load waits while that one
  /// fills its buffer.
  Cycles stagger(double steps) const;

  /// For one tile: on the matrix unit, and with some role at work.
  Cycles on_matrix_unit(double steps) const { return busy(Resource::matrix).at(steps); }
  Cycles working(double steps) const { return working_.at(steps); }

 private:
  struct Walk;
  struct Turn;

  Turn turn_of(const BlockOutline::Entry& entry, double copies, const Situation& situation, Walk& walk);
  void note_turn(const BlockOutline::Entry& entry, const Turn& turn, double copies, Walk& walk);
  void pass_slots(const PricedAction& action, const Turn& turn, double copies, Walk& walk);
  void end_role(const TilePattern& pattern, Walk& walk);
  LinearCost busy(Resource resource) const { return {busy_fixed_[resource], busy_per_step_[resource]}; }
  Cycles busiest(double steps, std::size_t first, std::size_t end) const;
  Cycles pace(double blocks) const;
  Cycles loop(double steps, Cycles pace) const;

  bool persistent_;
  bool asynchronous_;
  double blocks_;
  ByResource busy_fixed_;
  ByResource busy_per_step_;
  LinearCost slowest_role_;
  LinearCost working_;
  Cycles collisions_ = 0;           ///< of a step with the other blocks, which `one_step_` already holds
  Cycles one_step_ = 0;             ///< the critical path of a lone tile of one step
  std::optional<Cycles> queueing_;  ///< by which the last block of one role ends its first step later
  Cycles busiest_step_ = 0;         ///< on any one of the SM's own resources
  Cycles turns_of_a_step_ = 0;      ///< of all its work, each on its busiest unit
  Cycles second_pause_ = 0;         ///< the second longest for which a step's work leaves its busiest unit
  Cycles longest_turn_ = 0;         ///< of one action on one resource
  Cycles load_latency_ = 0;         ///< of the loop's pipeline
  Cycles slot_period_ = 0;          ///< a slot's round trip over the number of slots
  Cycles hand_over_ = 0;            ///< the same for buffers that turn once for each tile
  Cycles lone_tile_ = 0;            ///< the same for a slot that a tile of one step holds from its start to its end
  int stages_ = 1;
};

}  // namespace tilecast
