// Bandwidth, latency and capacity of the memory levels.
#include "micro_transfer.cuh"

extern __shared__ __align__(128) char staging[];

extern "C" __global__ void empty() {}

extern "C" __global__ void __launch_bounds__(1024) traffic(Transfer transfer, Walk walk, Pace pace, Tally* tallies) {
  const Walker walker(walk, warp(), blockDim.x / 32);
  const u32 target = shared_address(staging) + warp() * walk.unit_bytes;
  if (transfer == Transfer::async_copy) read_async(walker, target, pace, tallies);
  if (transfer == Transfer::bulk_copy) read_bulk(walker, target, pace, tallies);
  if (transfer == Transfer::store) write(walker, pace, tallies);
}

constexpr int sweep_vectors = sweep_block_bytes / sweep_threads / sizeof(uint4);

DEVICE u64 sweep_index(u64 part, int vector) { return (part * sweep_vectors + vector) * sweep_threads + threadIdx.x; }

/// Reads a buffer once from start to end. `sharers` consecutive blocks read each part.
extern "C" __global__ void __launch_bounds__(sweep_threads) sweep_read(uint4* data, u32 sharers) {
  u32 sum = 0;
#pragma unroll
  for (int i = 0; i < sweep_vectors; ++i) {
    const uint4 value = data[sweep_index(blockIdx.x / sharers, i)];
    sum += value.x ^ value.y ^ value.z ^ value.w;
  }
  if (sum == 1 && sharers == 0) data->x = 0;  // never true, but it keeps the loads
}

extern "C" __global__ void __launch_bounds__(sweep_threads) sweep_write(uint4* data) {
  const uint4 value = random_words(blockIdx.x * sweep_threads + threadIdx.x);
#pragma unroll
  for (int i = 0; i < sweep_vectors; ++i) data[sweep_index(blockIdx.x, i)] = value;
}

extern "C" __global__ void __launch_bounds__(sweep_threads) sweep_copy(const uint4* source, uint4* target) {
  uint4 values[sweep_vectors];
#pragma unroll
  for (int i = 0; i < sweep_vectors; ++i) values[i] = source[sweep_index(blockIdx.x, i)];
#pragma unroll
  for (int i = 0; i < sweep_vectors; ++i) target[sweep_index(blockIdx.x, i)] = values[i];
}

/// Follows a ring of addresses, so that each load waits for the one before.
template <class Address, class Load>
DEVICE void chase(Address at, Tally* tallies, Load load) {
  for (int i = 0; i < chase_loads; ++i) at = load(at);
  const Stopwatch watch;
#pragma unroll 64
  for (int i = 0; i < chase_loads; ++i) at = load(at);
  watch.report(chase_loads + (at == 1), tallies);  // no address is 1, but the result must depend on the last load
}

constexpr int ring_links = 32;  // one for each lane to make

extern "C" __global__ void chase_shared(Tally* tallies) {
  __shared__ u32 ring[ring_links];
  ring[lane()] = shared_address(ring + (lane() + 1) % ring_links);
  __syncwarp();
  chase(shared_address(ring), tallies, [](u32 at) {
    asm volatile("ld.volatile.shared.u32 %0, [%0];" : "+r"(at)::"memory");
    return at;
  });
}

extern "C" __global__ void chase_l1(u64* ring, Tally* tallies) {
  ring[lane()] = reinterpret_cast<u64>(ring + (lane() + 1) % ring_links);
  __syncwarp();
  chase(reinterpret_cast<u64>(ring), tallies, [](u64 at) {
    asm volatile("ld.global.ca.u64 %0, [%0];" : "+l"(at)::"memory");
    return at;
  });
}

/// The first warp times a chain of loads, each of a line of its own, wherever earlier kernels left those lines. `zero`
/// hides from the compiler that no address depends on the data. The second warp runs long enough to give the SM clock.
extern "C" __global__ void probe(const char* data, u32 zero, Tally* tallies) {
  if (warp() > 0) return repeat({.cycles = 200'000}, tallies, [] {});
  const char* line = data + blockIdx.x * probe_stride_bytes;
  u32 value = 0;
#pragma unroll 1
  for (int round = 0; round < probe_rounds; ++round) {
    const Stopwatch watch;
#pragma unroll 1
    for (int i = 0; i < probe_loads; ++i, line += gridDim.x * probe_stride_bytes) {
      asm volatile("{ .reg .u64 at; mad.wide.u32 at, %0, %1, %2; ld.global.u32 %0, [at]; }"
                   : "+r"(value)
                   : "r"(zero), "l"(line)
                   : "memory");
    }
    if (value & zero) return;  // waits for the last load
    watch.report(probe_loads, tallies);
  }
}
