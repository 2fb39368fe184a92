#pragma once

#include <array>

#include "triton/emit/nest.hpp"

// The order in which a block does things, once the assembler has moved each load up as far as it may.
namespace tilecast::triton {

/// Work, and then loads that are waited for together. Or work and stores.
struct Stretch {
  OpId scope = none;  ///< the loop or guard that it lies in
  Work work;
  std::vector<OpId> loads;
  std::vector<OpId> stores;
  double round_trips = 0;  ///< afterwards, for fences, the results of atomics, and a pipeline's first indices
  bool is_exchange = false;
  bool is_early = false;    ///< its loads go out before the dot that precedes it
  bool asks_ahead = false;  ///< its loads fill the pipeline
};

/// By phase.
using Stretches = std::array<std::vector<Stretch>, 3>;

/// Main loops that do what the heaviest does, to the same arrays, become more steps of that. Gives all its runs.
double join_alike_loops(std::vector<Stretch>& stretches, const LoopNest& nest, const Following& following);

Stretches stretches_of(const Compilation& compiled, const LoopNest& nest, const Following& following);

}  // namespace tilecast::triton
