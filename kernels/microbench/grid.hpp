#pragma once

#include <functional>
#include <vector>

#include "kernels/cuda/testbed.hpp"
#include "kernels/microbench/device/micro_arguments.cuh"

// What the microbenchmarks share: buffers, grids of one block for each SM, and the warps' tallies.
namespace tilecast {

DeviceBuffer random_buffer(Gpu& gpu, std::size_t bytes, DType type = DType::bf16);

/// So much larger than any L2 that a walk through it never hits.
inline constexpr std::size_t dram_buffer_bytes = std::size_t{1} << 30;

/// A footprint that stays in L2 even if each partition keeps a copy.
std::size_t l2_resident_bytes(const Gpu& gpu);

/// Asks for more than half of an SM's shared memory, so that no two blocks share an SM.
LaunchShape one_block_per_sm(const Gpu& gpu, int blocks, int warps, int shared_bytes = 0);

/// Completes a walk of `blocks` blocks of `warps` warps over at most the first `bytes` of a buffer.
Walk walk_over(const DeviceBuffer& buffer, std::size_t bytes, int blocks, int warps, Walk walk);

/// What some warps of every block got done together: the median over the timed calls.
struct Throughput {
  double steps_per_us = 0;
  double steps_per_sm_cycle = 0;
  double sm_mhz = 0;
};

/// Times a kernel whose warps each write a `Tally`, and keeps the tallies of the timed calls.
class TalliedRun {
 public:
  TalliedRun(Testbed& testbed, const LaunchShape& shape, const Conditions& conditions,
             const std::function<void(Tally*)>& launch);

  const Timing& timing() const { return timing_; }

  /// All zero if those warps were idle.
  Throughput throughput(int first_warp, int warps) const;

  /// The cycles for one step of the slowest of those warps in a block: the mean over the blocks.
  double step_cycles(int first_warp, int warps) const;

 private:
  Count blocks_;
  int block_warps_;
  Timing timing_;
  std::vector<Tally> tallies_;
};

/// Five digits are more than any measurement here repeats to.
double rounded(double value);

}  // namespace tilecast
