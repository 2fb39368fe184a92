#pragma once

#include <algorithm>
#include <vector>

#include "ops/gemm/own.hpp"

// The plan of our `mma` GEMM, and its parts for kernels that run the same loop on operands of their own.
namespace tilecast {

/// What the threads do to fill a stage.
struct StageCopies {
  std::vector<Access> operands;
  double copies = 0;  ///< by each thread, with the GEMM's own code
  Work work;          ///< beside those
};

/// Of 32 bytes each, in a step.
inline double mma_slices(const GemmFrame& frame) {
  return 1.0 * frame.tile_k * whole_bytes(frame.problem.dtype) / sector_bytes;
}

/// Whose copies start before the loop does.
inline double steps_ahead(const GemmFrame& frame, const GemmTiling& tiling) {
  return std::min<double>(tiling.stages - 1, frame.steps());
}

/// Adds to the prologue and the loop of the launch's role.
void add_mma_loop(const GemmFrame& frame, const GemmTiling& tiling, const GemmGeometry& block, StageCopies copies,
                  const InstructionCounts& counts, Launch& launch);

/// Gives the plan's first launch its epilogue, and adds the launch that sums any splits.
void add_mma_results(const GemmFrame& frame, const GemmGeometry& block, const InstructionCounts& counts, Plan& plan);

Plan mma_plan(const GemmProblem& problem, const GemmTiling& tiling, const InstructionCounts& counts);

}  // namespace tilecast
