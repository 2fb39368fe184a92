#pragma once

#include <optional>
#include <span>
#include <vector>

#include "model/engine/costs.hpp"
#include "sim/block.hpp"

namespace tilecast {

/// An SM's running totals.
struct Counters {
  ByResource busy{};
  Cycles working = 0;  ///< with some role at work
};

/// What an SM did over some steps of its blocks' loops.
struct Lap {
  Cycles cycles = 0;
  Counters added;
  std::vector<Count> steps;  ///< of each block
};

/// Watches an SM's loops until they repeat themselves.
class SteadyState {
 public:
  /// A lap is a whole number of turns of the deepest buffer, since loads that wait on latency come in bursts of those.
  explicit SteadyState(const Program& program);

  void reset() { watching_ = false; }

  /// Call it after each step of the SM's first block. Returns a lap that is typical of those to come, if there is one.
  const Lap* observe(std::span<const Block> blocks, Cycles now, const Counters& counters);

 private:
  void start_lap(std::span<const Block> blocks, Cycles now, const Counters& counters);

  Count shortest_lap_ = 1;
  bool watching_ = false;
  Count lap_steps_ = 1;
  Count steps_seen_ = 0;
  int laps_seen_ = 0;
  Cycles started_ = 0;
  Counters at_start_;
  std::vector<Count> steps_at_start_;
  Lap lap_;
};

}  // namespace tilecast
