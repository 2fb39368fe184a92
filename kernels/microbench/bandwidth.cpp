// DRAM and L2 bandwidth, against bytes in flight, active SMs and sharing.
#include <cmath>

#include "kernels/microbench/benchmarks.hpp"
#include "kernels/microbench/grid.hpp"

namespace tilecast {
namespace {

constexpr int kib = 1 << 10;
constexpr int warp_unit_bytes = 4 * kib;
constexpr int ample_bytes = 64 * kib;  // in flight for each SM: enough for any level, and it fits every GPU
constexpr Pace steady{.warmup_cycles = 100'000, .cycles = 400'000};  // the warm-up fills L2 with written lines

struct Traffic {
  Transfer transfer = Transfer::async_copy;
  int sms = 0;
  int bytes_in_flight = ample_bytes;  ///< for each SM; for stores, 4 KiB for each warp
  unsigned sharers = 1;
  Sharing sharing = Sharing::adjacent;
  Pace pace = steady;
};

/// A level of memory, as a buffer and the part of it that is walked.
struct Level {
  DeviceBuffer buffer;
  std::size_t footprint_bytes = 0;
  Cache cache = Cache::cold;
};

Level l2_level(Gpu& gpu) { return {random_buffer(gpu, flush_bytes), l2_resident_bytes(gpu), Cache::warm}; }

Points::value_type measure(Testbed& testbed, const Level& level, const Traffic& traffic) {
  constexpr std::array transfer_names{"cp.async", "tma", "store"};
  const int warps = traffic.transfer == Transfer::bulk_copy ? 2 : traffic.bytes_in_flight / warp_unit_bytes;
  const Walk walk = walk_over(level.buffer, level.footprint_bytes, traffic.sms, warps,
                              {.unit_bytes = static_cast<unsigned>(traffic.bytes_in_flight / warps),
                               .sharers = traffic.sharers,
                               .sharing = traffic.sharing});
  const LaunchShape shape = one_block_per_sm(testbed.gpu, traffic.sms, warps, traffic.bytes_in_flight);
  const DeviceKernel kernel = testbed.gpu.kernel(memory_program(), "traffic");
  const TalliedRun run(testbed, shape, {.cache = level.cache},
                       [&](Tally* tallies) { kernel.launch(shape, traffic.transfer, walk, traffic.pace, tallies); });
  const Throughput done = run.throughput(0, warps);
  return {{"transfer", transfer_names.at(static_cast<std::size_t>(traffic.transfer))},
          {"sms", traffic.sms},
          {"bytes_in_flight", traffic.bytes_in_flight},
          {"gb_s", rounded(done.steps_per_us * walk.unit_bytes / 1e3)},
          {"bytes_per_sm_cycle", rounded(done.steps_per_sm_cycle * walk.unit_bytes)},
          {"time_us", rounded(run.timing().time_us())},
          {"sm_mhz", rounded(done.sm_mhz)}};
}

std::vector<Transfer> reads_of(const Gpu& gpu) {
  if (gpu.compute_capability() < 90) return {Transfer::async_copy};
  return {Transfer::async_copy, Transfer::bulk_copy};
}

Points sweep_level(Testbed& testbed, const Level& level) {
  const cudaDeviceProp& device = testbed.gpu.properties();
  const int sms = device.multiProcessorCount;
  std::vector<Transfer> transfers = reads_of(testbed.gpu);
  transfers.push_back(Transfer::store);
  Points points;
  for (const Transfer transfer : transfers) {
    for (const int depth_kib : {4, 8, 16, 24, 32, 48, 64, 96, 128}) {
      if (depth_kib * kib >= static_cast<int>(device.sharedMemPerBlockOptin)) continue;
      for (const int active : {1, sms}) points.push_back(measure(testbed, level, {transfer, active, depth_kib * kib}));
    }
    for (const int sixteenths : {1, 2, 3, 4, 6, 8, 10, 12, 14}) {
      points.push_back(measure(testbed, level, {transfer, static_cast<int>(ceil_div(Count{sms} * sixteenths, 16))}));
    }
  }
  return points;
}

}  // namespace

Points measure_dram(Testbed& testbed) {
  return sweep_level(testbed, {random_buffer(testbed.gpu, dram_buffer_bytes), dram_buffer_bytes, Cache::cold});
}

Points measure_l2(Testbed& testbed) { return sweep_level(testbed, l2_level(testbed.gpu)); }

Points measure_l2_sharing(Testbed& testbed) {
  const Level level = l2_level(testbed.gpu);
  const int sms = testbed.gpu.properties().multiProcessorCount;
  const int side = static_cast<int>(std::ceil(std::sqrt(sms)));
  Points points;
  const auto add = [&](Transfer transfer, Sharing sharing, int sharers, unsigned cycles) {
    auto point =
        measure(testbed, level, {transfer, sms, ample_bytes, static_cast<unsigned>(sharers), sharing, {8000, cycles}});
    const auto rows = static_cast<double>(ceil_div(sms, sharers));
    point["sharing"] = sharing == Sharing::grid ? "grid" : "adjacent";
    point["sharers"] = sharers;
    point["distinct_share"] = rounded((sharing == Sharing::grid ? (rows + sharers) / 2 : rows) / sms);
    point["cycles"] = cycles;
    points.push_back(point);
  };
  for (const Transfer transfer : reads_of(testbed.gpu)) {
    // Nothing holds the sharers in step, so they drift apart in a long run.
    for (const unsigned cycles : {30'000, 400'000}) {
      for (const int sharers : {1, 2, 4, 8, 16, 32, sms}) add(transfer, Sharing::adjacent, sharers, cycles);
      for (const int sharers : {8, side, 16}) add(transfer, Sharing::grid, sharers, cycles);
    }
  }
  return points;
}

}  // namespace tilecast
