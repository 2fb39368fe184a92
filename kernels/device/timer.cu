// The timer's own launches. It leaves every kernel named timer_... out of its sums.
#include "common.cuh"

/// Each block of 128 threads reads 16 KiB.
extern "C" __global__ void __launch_bounds__(128) timer_flush(float4* data) {
  float total = 0;
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const float4 value = data[(blockIdx.x * 8 + i) * 128 + threadIdx.x];
    total += value.x + value.y + value.z + value.w;
  }
  if (total == infinity()) data->x = 0;  // never true, but it keeps the loads
}

/// Each block of 128 threads writes 4 KiB of zeros, as the fill of `triton.testing.do_bench` does.
extern "C" __global__ void __launch_bounds__(128) timer_overwrite(float4* data) {
  for (int i = 0; i < 2; ++i) data[(blockIdx.x * 2 + i) * 128 + threadIdx.x] = {};
}

/// Notes each SM's cycle counter with the time. The counters of two SMs cannot be compared.
extern "C" __global__ void timer_stamp(ulonglong2* stamps, int slots) {
  if (threadIdx.x != 0) return;
  u32 sm;
  u64 time_ns;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time_ns));
  const u64 cycles = clock64();
  if (sm < slots) stamps[sm] = {cycles, time_ns};
}
