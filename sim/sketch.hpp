#pragma once

#include <span>
#include <vector>

#include "model/closed_form/block_bounds.hpp"
#include "model/cost/costs.hpp"
#include "sim/block.hpp"

namespace tilecast {

/// Which SM gets each tile of a grid, and when each SM ends, if tiles take the time that the closed form gives them.
/// That costs a small part of playing them.
class Sketch {
 public:
  /// Of a grid with more than `most_tiles`, the closing ones are dealt out, after a sample of the rest.
  Sketch(const CostedLaunch& costed, double clock_mhz, Count most_tiles);

  /// From some time on, the chip holds about so many blocks.
  struct Stage {
    Cycles from = 0;
    Count blocks = 0;
  };

  std::span<const Stage> stages() const { return stages_; }
  std::span<const Cycles> ends() const { return ends_; }  ///< of each SM
  Cycles last_start() const { return last_start_; }

  /// Numbered in the order in which they were dealt.
  std::vector<Ticket> tiles_of(int sm) const;

  /// Of a tile on a full chip.
  Cycles length(double steps) const { return length_.at(steps); }

  Count skipped_tiles() const { return placement_.tiles - std::ssize(dealt_); }
  Cycles skipped_length() const { return skipped_length_; }  ///< summed over those

 private:
  struct Dealt {
    Count steps = 0;
    int next = 0;  ///< the SM's next tile, or 0
  };

  BlockBounds bounds(int blocks, Count all_blocks, Wave wave) const;
  LinearCost length_in(Wave wave) const;
  void choose_tiles(Count most_tiles);
  std::vector<Cycles> deal();
  void drain(std::span<const Cycles> slot_ends);

  const Placement& placement_;
  BlockOutline outline_;
  double clock_mhz_;
  Cycles block_cycles_;
  LinearCost first_length_;
  LinearCost length_;
  std::vector<Dealt> dealt_;
  Cycles skipped_length_ = 0;
  Cycles last_start_ = 0;
  std::vector<Stage> stages_;
  std::vector<Cycles> ends_;
};

}  // namespace tilecast
