// What a block pays before and after its work: its dispatch, its code and its first accesses.
#include "micro_mechanisms.cuh"
#include "micro_repeat.cuh"

extern "C" __global__ void __launch_bounds__(1024) spin(u32 cycles) {
  const u32 start = now_cycles();
  while (now_cycles() - start < cycles) continue;
}

/// Code without a loop, so that each instruction is fetched for its one use.
template <int kib>
DEVICE void run_straight(float* out, float factor) {
  float values[independent_chains];
#pragma unroll
  for (int i = 0; i < independent_chains; ++i) values[i] = factor + threadIdx.x + i;
#pragma unroll
  for (int i = 0; i < kib * 1024 / instruction_bytes; ++i)
    asm volatile("fma.rn.f32 %0, %0, %1, %1;" : "+f"(values[i % independent_chains]) : "f"(factor));
  float sum = 0;
#pragma unroll
  for (const float value : values) sum += value;
  if (sum == 1 && out != nullptr) *out = sum;
}

#define STRAIGHT(kib) \
  extern "C" __global__ void straight_##kib(float* out, float factor) { run_straight<kib>(out, factor); }

STRAIGHT(1)
STRAIGHT(4)
STRAIGHT(16)
STRAIGHT(48)

/// Each thread makes `loads` round trips, one after another, and may then store. `zero` hides that no address depends
/// on the data.
extern "C" __global__ void round_trips(u32* data, u32 loads, u32 stores, u64 distance, u32 zero) {
  u32* at = data + blockIdx.x * blockDim.x + threadIdx.x;
  u32 value = 0;
#pragma unroll 1
  for (u32 done = 0; done < loads; ++done, at += distance) value = at[value & zero];
  if (stores != 0 || (value & zero) != 0) *at = value;
}
