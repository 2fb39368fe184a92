#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "model/cost/costs.hpp"
#include "sim/block.hpp"
#include "sim/events.hpp"
#include "sim/simulator.hpp"

namespace tilecast {

/// A number below `bound` that falls in with no pattern of tiles.
Count scattered(Count index, Count bound);

/// Hands out a launch's tiles in order, and skips the middle of a long grid. It times a sample of the tiles there:
/// while tiles are waiting every slot is full, so the skipped ones would take their times' sum over the slots.
class Dispatcher {
 public:
  Dispatcher(const CostedLaunch& costed, double clock_mhz, const SimulatorOptions& options);

  /// How many SMs to simulate as one: all if the tiles are equal, and several if there is too much to play otherwise.
  int group_size() const { return group_size_; }
  Count tiles_left() const { return played_tiles_ - handed_out_; }
  Cycles skipped_cycles() const { return skipped_cycles_; }

  /// Takes a tile for each of `count` SMs, and returns one that stands for them.
  Ticket take(Count count);

  /// Notes that `count` SMs ended a tile each. Returns what was skipped, if they complete a sample.
  std::optional<GridSkipEvent> finish(const Block::Finished& tile, Count count);

 private:
  /// Tiles of the grid, of which only a sample is played.
  struct Stretch {
    Count first = 0;
    Count tiles = 0;
    Count sample = 0;
    double mean_steps = 0;
    double later_end = 0;  ///< in steps; the whole grid's end is this much more ragged than that of the played tiles

    Count running = 0;
    Count finished = 0;
    double steps = 0;  ///< of the finished ones, as is `cycles`
    Cycles cycles = 0;
  };

  void plan_skips(double waves_in_budget);
  void add_stretch(Count first, Count tiles, Count sample);
  double ragged_end(Count tiles, const std::function<Count(Count)>& tile_at) const;
  Ticket played(Count index) const;
  Count steps_of(Count tile) const;
  Count sampled_tile(const Stretch& stretch, Count index, Count samples) const;

  const PricedLaunch& launch_;
  const Placement& placement_;
  double fixed_steps_ = 0;  ///< a tile's prologue and epilogue, in steps
  Cycles block_cycles_ = 0;
  int group_size_ = 1;
  std::vector<Stretch> stretches_;
  Count played_tiles_ = 0;
  Count handed_out_ = 0;
  Cycles skipped_cycles_ = 0;
};

}  // namespace tilecast
