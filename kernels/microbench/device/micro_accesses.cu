// Loads, copies, stores and atomics by the shape of a warp's request, and spills.
#include "micro_mechanisms.cuh"
#include "micro_repeat.cuh"

extern __shared__ __align__(128) char landing[];

/// Calls `batch` with the address of this lane's first access and the distance to its next, for each step of the walk.
template <int width, class Batch>
DEVICE void walk_rows(const RowPattern& pattern, Batch&& batch) {
  const u32 row_lanes = pattern.row_bytes / width;
  const u64 request_pitch = u64{32 / row_lanes} * pattern.pitch_bytes;
  char* const first = pattern.data + u64{lane() / row_lanes} * pattern.pitch_bytes + lane() % row_lanes * width;
  const u32 warps = gridDim.x * blockDim.x / 32;
  const u32 stride = warps % pattern.bands;
  u32 band = (blockIdx.x * blockDim.x / 32 + warp()) % pattern.bands;
#pragma unroll 1
  for (u32 round = 0; round < pattern.rounds; ++round) {
    char* at = first + band * requests_in_flight * request_pitch;
#pragma unroll 1
    for (u32 column = 0; column < pattern.columns; ++column, at += pattern.row_bytes) batch(at, request_pitch);
    band += stride;
    if (band >= pattern.bands) band -= pattern.bands;
  }
}

template <int width>
DEVICE u32 load(const char* at) {
  uint4 v{};
  if constexpr (width == 2) asm volatile("ld.global.u16 %0, [%1];" : "=r"(v.x) : "l"(at));
  if constexpr (width == 4) asm volatile("ld.global.u32 %0, [%1];" : "=r"(v.x) : "l"(at));
  if constexpr (width == 8) asm volatile("ld.global.v2.u32 {%0, %1}, [%2];" : "=r"(v.x), "=r"(v.y) : "l"(at));
  if constexpr (width == 16)
    asm volatile("ld.global.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(at));
  return v.x ^ v.y ^ v.z ^ v.w;
}

template <int width>
DEVICE void loads(const RowPattern& pattern) {
  u32 sum = 0;
  walk_rows<width>(pattern, [&](char* at, u64 pitch) {
#pragma unroll
    for (int i = 0; i < requests_in_flight; ++i) sum += load<width>(at + i * pitch);
  });
  if (sum == 1 && pattern.rounds == 0) *pattern.data = 0;  // never true, but it keeps the loads
}

/// Only copies of 16 bytes can bypass L1. Each has a target of its own, since copies to one place are merged.
template <int width>
DEVICE void copies(const RowPattern& pattern) {
  walk_rows<width>(pattern, [&](char* at, u64 pitch) {
#pragma unroll
    for (int i = 0; i < requests_in_flight; ++i, at += pitch) {
      const u32 target = shared_address(landing) + (i * access_threads + threadIdx.x) * width;
      if constexpr (width == 16) {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(target), "l"(at) : "memory");
      } else {
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(target), "l"(at), "n"(width) : "memory");
      }
    }
    asm volatile("cp.async.wait_all;" ::: "memory");
  });
}

template <int width>
DEVICE void stores(const RowPattern& pattern) {
  const auto v = static_cast<u32>(scramble(blockIdx.x * blockDim.x + threadIdx.x));
  walk_rows<width>(pattern, [&](char* at, u64 pitch) {
#pragma unroll
    for (int i = 0; i < requests_in_flight; ++i, at += pitch) {
      if constexpr (width == 2) asm volatile("st.global.u16 [%0], %1;" ::"l"(at), "r"(v) : "memory");
      if constexpr (width == 4) asm volatile("st.global.u32 [%0], %1;" ::"l"(at), "r"(v) : "memory");
      if constexpr (width == 8) asm volatile("st.global.v2.u32 [%0], {%1, %2};" ::"l"(at), "r"(v), "r"(~v) : "memory");
      if constexpr (width == 16)
        asm volatile("st.global.v4.u32 [%0], {%1, %2, %2, %1};" ::"l"(at), "r"(v), "r"(~v) : "memory");
    }
  });
}

/// Additions whose results nobody waits for: of one fp16 value, one fp32 value or four.
template <int width>
DEVICE void atomics(const RowPattern& pattern) {
  const float v = 1e-3F * lane();
  walk_rows<width>(pattern, [&](char* at, u64 pitch) {
#pragma unroll
    for (int i = 0; i < requests_in_flight; ++i, at += pitch) {
      if constexpr (width == 2) asm volatile("red.global.add.noftz.f16 [%0], %1;" ::"l"(at), "h"(u16{1}) : "memory");
      if constexpr (width == 4) asm volatile("red.global.add.f32 [%0], %1;" ::"l"(at), "f"(v) : "memory");
      if constexpr (width == 16)
        asm volatile("red.global.add.v4.f32 [%0], {%1, %1, %1, %1};" ::"l"(at), "f"(v) : "memory");
    }
  });
}

#define KERNEL(kind, function, width)                                                                  \
  extern "C" __global__ void __launch_bounds__(access_threads, 1) kind##_##width(RowPattern pattern) { \
    function<width>(pattern);                                                                          \
  }

KERNEL(load, loads, 2)
KERNEL(load, loads, 4)
KERNEL(load, loads, 8)
KERNEL(load, loads, 16)
KERNEL(copy, copies, 4)
KERNEL(copy, copies, 8)
KERNEL(copy, copies, 16)
KERNEL(store, stores, 2)
KERNEL(store, stores, 4)
KERNEL(store, stores, 8)
KERNEL(store, stores, 16)
KERNEL(atomic, atomics, 2)
KERNEL(atomic, atomics, 4)
#if __CUDA_ARCH__ >= 900
KERNEL(atomic, atomics, 16)
#endif

/// The first `lanes` of every warp add to the same few lines: to a word each, or with no `lane_bytes` all to one.
extern "C" __global__ void __launch_bounds__(access_threads)
    contend(char* data, u32 lines, u32 lanes, u32 lane_bytes, u32 count) {
  if (lane() >= lanes) return;
  u32 line = (blockIdx.x * blockDim.x + threadIdx.x) / 32 % lines;
  for (u32 done = 0; done < count; ++done, line = line + 1 == lines ? 0 : line + 1)
    asm volatile("red.global.add.f32 [%0], 0f3a000000;" ::"l"(data + 128 * line + lane_bytes * lane()) : "memory");
}

/// One thread in each block waits for each of its atomics, as for a ticket.
extern "C" __global__ void ticket(u32* data, u32 steps, Tally* tallies) {
  u32 value = 0;
  repeat_counted(steps, tallies, [&] {
    if (lane() == 0) value = atomicAdd(data + 32 * blockIdx.x, value);
    value = __shfl_sync(all_lanes, value, 0);
  });
}

/// A store, and a fence that makes it visible to the other SMs.
extern "C" __global__ void fence(u32* data, u32 steps, Tally* tallies) {
  repeat_counted(steps, tallies, [&] {
    data[32 * blockIdx.x + lane()] = steps;
    __threadfence();
  });
}
