#pragma once

#include <array>

#include "model/cost/track.hpp"

// What the blocks and the roles that share an SM cost each other, beyond the queues that the engines keep.
namespace tilecast {

struct Residency {
  double blocks = 1;  ///< on an SM
  double mean_steps = 1;
  bool meets = false;                         ///< the warps of a block do, at barriers
  std::array<int, max_buffers> load_slots{};  ///< of each buffer that loads fill
};

/// Other instructions slip in between those of another block's main work, and do not wait for a whole step of it. So
/// that work queues for the units on their behalf: for all of them beside a GEMM's FMAs, and otherwise for the slight
/// actions.
void share_issue_slots(const Residency& residency, MatrixPath path, Track& track);

/// So does the epilogue of one group of a ping-pong, between the steps of the other.
void spread_epilogue(double mean_steps, const Hardware& hardware, Track& epilogue, Track& loop);

/// Work finds a unit taken as often as a lone block keeps it busy. DRAM's latency stands for any, so that a warm L2
/// never makes blocks collide more.
void add_collisions(const Residency& residency, MatrixPath path, const Hardware& hardware, Track& track);

/// An action finds shared memory taken by another role as often as that keeps it busy, and then waits for half of its
/// turn. A role that needs less of it than the others do has the slack for that.
void add_waits_between_roles(PricedLaunch& launch);

}  // namespace tilecast
