// Words of local memory that each thread reloads, and may write back, in every step, as it would spilled registers.
#include "micro_repeat.cuh"

/// The index is not known to be `i`, so the array cannot stay in registers.
template <int words, bool written>
DEVICE void spill(u32 steps, u32 zero, Tally* tallies) {
  u32 slots[words + 1];
#pragma unroll
  for (int i = 0; i <= words; ++i) slots[i] = threadIdx.x + i;
  u32 sum = 0;
  u32 first = 0;
  repeat_counted(steps, tallies, [&] {
    first = (first + 1) & zero & 1;
#pragma unroll
    for (int i = 0; i < words; ++i) {
      sum += slots[first + i];
      if constexpr (written) slots[first + i] = sum;
    }
  });
  if (sum == 1 && zero != 0) tallies->steps = 0;  // never true, but it keeps the loads
}

#define KERNELS(words)                                                                                     \
  extern "C" __global__ void __launch_bounds__(512) reload_##words(u32 steps, u32 zero, Tally* tallies) {  \
    spill<words, false>(steps, zero, tallies);                                                             \
  }                                                                                                        \
  extern "C" __global__ void __launch_bounds__(512) rewrite_##words(u32 steps, u32 zero, Tally* tallies) { \
    spill<words, true>(steps, zero, tallies);                                                              \
  }

KERNELS(16)
KERNELS(64)
