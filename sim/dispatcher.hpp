#pragma once

#include <optional>

#include "model/engine/costs.hpp"
#include "sim/block.hpp"
#include "sim/events.hpp"

namespace tilecast {

/// Hands out a launch's tiles in order, and skips the middle of a long grid. It times a sample of tiles: while tiles
/// are waiting every slot is full, so the skipped ones would take their lengths' sum over the number of slots.
class Dispatcher {
 public:
  Dispatcher(const CostedLaunch& costed, double clock_mhz, bool skip_ahead);

  Count tiles_left() const { return placement_.tiles - next_; }
  Cycles skipped_cycles() const { return skipped_cycles_; }

  /// Takes `count` tiles of equal length, and returns the first.
  Ticket take(Count count);

  /// Notes that `count` SMs ended a tile each. Skips ahead if they complete the sample.
  std::optional<GridSkipEvent> finish(const Block::Finished& tile, Count count);

 private:
  void plan_sample(Count from);

  const TileGrid& grid_;
  const Placement& placement_;
  double fixed_steps_ = 0;  ///< a tile's prologue and epilogue, in steps
  Count next_ = 0;
  Cycles skipped_cycles_ = 0;

  struct Sample {
    Count begin = 0;
    Count end = 0;
    Count running = 0;
    double steps = 0;
    Cycles cycles = 0;
  } sample_;
};

}  // namespace tilecast
