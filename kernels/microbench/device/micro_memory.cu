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

/// Reads a buffer once from start to end. `sharers` consecutive blocks read each part.
extern "C" __global__ void __launch_bounds__(sweep_threads) sweep_read(uint4* data, u32 sharers) {
  u32 sum = 0;
#pragma unroll
  for (int i = 0; i < sweep_vectors; ++i) {
    const uint4 value = data[(u64{blockIdx.x / sharers} * sweep_vectors + i) * sweep_threads + threadIdx.x];
    sum += value.x ^ value.y ^ value.z ^ value.w;
  }
  if (sum == 1 && sharers == 0) data->x = 0;  // never true, but it keeps the loads
}

extern "C" __global__ void __launch_bounds__(sweep_threads) sweep_write(uint4* data) {
  const uint4 value = random_words(blockIdx.x * sweep_threads + threadIdx.x);
#pragma unroll
  for (int i = 0; i < sweep_vectors; ++i) {
    data[(u64{blockIdx.x} * sweep_vectors + i) * sweep_threads + threadIdx.x] = value;
  }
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

/// Times single loads, each of a line of its own, wherever earlier kernels left those lines. One warp
/// runs on each SM. `zero` hides from the compiler that no address depends on the data.
extern "C" __global__ void probe(const char* data, u32 zero, u32* latencies, Tally* tallies) {
  __shared__ u32 issued[probe_lines];
  const Stopwatch watch;
  const char* line = data + blockIdx.x * probe_lines * probe_stride_bytes;
  u32 value = 0;
#pragma unroll 1
  for (int i = 0; i < probe_lines; ++i, line += probe_stride_bytes) {
    asm volatile("{ .reg .u64 at; mad.wide.u32 at, %0, %1, %2; ld.global.u32 %0, [at]; }"
                 : "+r"(value)
                 : "r"(zero), "l"(line)
                 : "memory");
    issued[i] = now_cycles();
  }
  __syncwarp();
  latencies[blockIdx.x * probe_loads + lane()] = issued[lane() + 2] - issued[lane() + 1];
  watch.wait_until(200'000);  // long enough for the coarse wall clock to give the SM clock
  watch.report(probe_loads + (value & zero), tallies);
}
