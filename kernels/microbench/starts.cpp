// What a block pays to start: its dispatch, its code and its first accesses.
#include "kernels/microbench/benchmarks.hpp"
#include "kernels/microbench/device/micro_mechanisms.cuh"
#include "kernels/microbench/grid.hpp"

namespace tilecast {

/// Blocks that only wait. What a further wave takes beyond that is the gap between a block and the next in its place.
Points measure_block_start(Testbed& testbed) {
  const DeviceKernel kernel = testbed.gpu.kernel(start_program(), "spin");
  Points points;
  const auto add = [&](LaunchShape shape, unsigned cycles) {
    const Count resident = kernel.resident_blocks(shape);
    for (const int waves : {1, 33}) {
      shape.blocks = waves * resident;
      const Timing timing = testbed.timer.time([&] { kernel.launch(shape, cycles); });
      points.push_back({{"threads", shape.threads},
                        {"shared_bytes", shape.shared_bytes},
                        {"cluster_blocks", shape.cluster},
                        {"resident_blocks", resident},
                        {"waves", waves},
                        {"busy_cycles", cycles},
                        {"time_us", rounded(timing.time_us())},
                        {"sm_mhz", rounded(timing.sm_mhz)}});
    }
  };
  for (const int warps : {1, 4, 8, 16, 32}) {
    for (const unsigned cycles : {0, 4000}) {
      add({1, warps * warp_threads}, cycles);
      add(one_block_per_sm(testbed.gpu, 1, warps), cycles);
    }
  }
  add(one_block_per_sm(testbed.gpu, 1, 8, static_cast<int>(testbed.gpu.properties().sharedMemPerBlockOptin)), 4000);
  if (testbed.gpu.compute_capability() < 90) return points;
  for (const int cluster : {2, 4}) {
    LaunchShape shape = one_block_per_sm(testbed.gpu, 1, 8);
    shape.cluster = cluster;
    add(shape, 4000);
  }
  return points;
}

Points measure_cold_start(Testbed& testbed) {
  const int sms = testbed.gpu.properties().multiProcessorCount;
  const DeviceBuffer buffer = random_buffer(testbed.gpu, dram_buffer_bytes / 4);
  Points points;
  for (const Cache cache : {Cache::cold, Cache::warm}) {
    const auto add = [&](Points::value_type point, const Call& call) {
      point["cache"] = cache == Cache::cold ? "cold" : "warm";
      point["time_us"] = rounded(testbed.timer.time(call, {.cache = cache}).time_us());
      points.push_back(point);
    };
    for (const int blocks : {1, sms}) {
      const LaunchShape shape{blocks, 4 * warp_threads};
      for (const int kib : {1, 4, 16, 48}) {
        const DeviceKernel kernel = testbed.gpu.kernel(start_program(), "straight_" + std::to_string(kib));
        add({{"kind", "code"}, {"blocks", blocks}, {"code_bytes", kib << 10}},
            [&] { kernel.launch(shape, static_cast<void*>(nullptr), 0.5F); });
      }
      const DeviceKernel kernel = testbed.gpu.kernel(start_program(), "round_trips");
      // Far apart, each load is on a page of its own.
      for (const std::uint64_t distance_bytes : {128 << 10, 16 << 20}) {
        for (const auto& [loads, stores] : {std::pair(0U, 0U), std::pair(0U, 1U), std::pair(1U, 0U), std::pair(1U, 1U),
                                            std::pair(2U, 0U), std::pair(4U, 0U), std::pair(8U, 0U)}) {
          add({{"kind", "round_trips"},
               {"blocks", blocks},
               {"distance_bytes", distance_bytes},
               {"loads", loads},
               {"stores", stores}},
              [&] { kernel.launch(shape, buffer.data(), loads, stores, distance_bytes / sizeof(unsigned), 0U); });
        }
      }
    }
  }
  return points;
}

}  // namespace tilecast
