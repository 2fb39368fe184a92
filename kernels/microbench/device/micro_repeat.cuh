// Repeats a step until a deadline, and counts.
#pragma once

#include "common.cuh"
#include "micro_arguments.cuh"

using namespace tilecast;

DEVICE u32 lane() { return threadIdx.x % 32; }

/// The shuffle tells the compiler that the whole warp takes the same branches.
DEVICE u32 warp() { return __shfl_sync(all_lanes, threadIdx.x / 32, 0); }

DEVICE u32 shared_address(const void* pointer) { return static_cast<u32>(__cvta_generic_to_shared(pointer)); }

DEVICE u32 now_cycles() {
  u32 cycles;
  asm volatile("mov.u32 %0, %%clock;" : "=r"(cycles)::"memory");
  return cycles;
}

DEVICE u32 now_ns() {
  u32 time_ns;
  asm volatile("mov.u32 %0, %%globaltimer_lo;" : "=r"(time_ns)::"memory");
  return time_ns;
}

class Stopwatch {
 public:
  DEVICE Stopwatch() : start_ns_(now_ns()), start_cycles_(now_cycles()) {}

  DEVICE u32 cycles() const { return now_cycles() - start_cycles_; }
  DEVICE bool before(u32 deadline) const { return __any_sync(all_lanes, cycles() < deadline); }

  DEVICE void wait_until(u32 deadline) const {
    while (before(deadline)) continue;
  }

  /// Writes this warp's entry in the grid's table.
  DEVICE void report(u32 steps, Tally* tallies) const {
    const u32 time_ns = now_ns() - start_ns_;
    const Tally tally{steps, cycles(), time_ns};
    if (lane() == 0) tallies[(blockIdx.x * blockDim.x + threadIdx.x) / 32] = tally;
  }

 private:
  u32 start_ns_;
  u32 start_cycles_;
};

template <class Step>
DEVICE void repeat(const Pace& pace, Tally* tallies, Step&& step) {
  if (pace.cycles == 0) return;
  for (const Stopwatch warmup; warmup.before(pace.warmup_cycles);) step();
  const Stopwatch watch;
  u32 steps = 0;
  do {
    step();
    ++steps;
    if (pace.period_cycles > 0) watch.wait_until(min(steps * pace.period_cycles, pace.cycles));
  } while (watch.before(pace.cycles));
  watch.report(steps, tallies);
}

/// For warps that must agree on the number of steps, and for steps so short that a look at the clock would count. The
/// first round fills the instruction cache.
template <class Step>
DEVICE void repeat_counted(u32 steps, Tally* tallies, Step&& step) {
#pragma unroll 1
  for (int round = 0; round < 2; ++round) {
    const u32 count = round == 0 ? 1 : steps;
    __syncthreads();
    const Stopwatch watch;
#pragma unroll 1
    for (u32 done = 0; done < count; ++done) step();
    watch.report(count, tallies);
  }
}
