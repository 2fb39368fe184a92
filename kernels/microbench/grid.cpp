#include "kernels/microbench/grid.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>

namespace tilecast {

DeviceBuffer random_buffer(Gpu& gpu, std::size_t bytes, DType type) {
  DeviceBuffer buffer(bytes);
  fill_random(gpu, type, buffer);
  return buffer;
}

std::size_t l2_resident_bytes(const Gpu& gpu) { return gpu.properties().l2CacheSize / 3; }

LaunchShape one_block_per_sm(const Gpu& gpu, int blocks, int warps, int shared_bytes) {
  const auto half = static_cast<int>(gpu.properties().sharedMemPerMultiprocessor / 2);
  return {blocks, warps * warp_threads, std::max(shared_bytes, half + 1)};
}

Walk walk_over(const DeviceBuffer& buffer, std::size_t bytes, int blocks, int warps, Walk walk) {
  const auto rows = static_cast<unsigned>(ceil_div(blocks, walk.sharers));
  walk.data = static_cast<char*>(buffer.data());
  walk.streams = walk.sharing == Sharing::grid ? std::max(rows, walk.sharers) : rows;
  const std::size_t stride = std::size_t{walk.streams} * warps;
  walk.units = static_cast<unsigned>(std::max<std::size_t>(bytes / walk.unit_bytes / stride, 1) * stride);
  assert(std::size_t{walk.units} * walk.unit_bytes <= buffer.bytes());
  return walk;
}

TalliedRun::TalliedRun(Testbed& testbed, const LaunchShape& shape, const Conditions& conditions,
                       const std::function<void(Tally*)>& launch)
    : blocks_(shape.blocks), block_warps_(shape.threads / warp_threads) {
  const Count per_call = blocks_ * block_warps_;
  const DeviceBuffer tables(batch_repeats * per_call * sizeof(Tally));
  check(cudaMemsetAsync(tables.data(), 0, tables.bytes(), testbed.gpu.stream()));
  Count calls = 0;  // the last calls overwrite the warm-ups' tables
  timing_ = testbed.timer.time([&] { launch(static_cast<Tally*>(tables.data()) + calls++ % batch_repeats * per_call); },
                               conditions);
  tallies_ = download<Tally>(testbed.gpu.stream(), tables.data(), batch_repeats * per_call);
}

Throughput TalliedRun::throughput(int first_warp, int warps) const {
  std::vector<double> per_us;
  std::vector<double> per_cycle;
  std::vector<double> mhz;
  for (Count call = 0; call < batch_repeats; ++call) {
    Throughput sum;
    double cycles = 0;
    double time_us = 0;
    for (Count block = 0; block < blocks_; ++block) {
      for (const Tally& tally :
           std::span(tallies_).subspan((call * blocks_ + block) * block_warps_ + first_warp, warps)) {
        if (tally.time_ns == 0) continue;
        sum.steps_per_us += 1e3 * tally.steps / tally.time_ns;
        sum.steps_per_sm_cycle += 1.0 * tally.steps / tally.cycles / blocks_;
        cycles += tally.cycles;
        time_us += tally.time_ns / 1e3;
      }
    }
    per_us.push_back(sum.steps_per_us);
    per_cycle.push_back(sum.steps_per_sm_cycle);
    mhz.push_back(time_us > 0 ? cycles / time_us : 0);
  }
  return {median(per_us), median(per_cycle), median(mhz)};
}

double TalliedRun::step_cycles(int first_warp, int warps) const {
  std::vector<double> means(batch_repeats);
  for (Count call = 0; call < batch_repeats; ++call) {
    for (Count block = 0; block < blocks_; ++block) {
      double slowest = 0;
      for (const Tally& tally :
           std::span(tallies_).subspan((call * blocks_ + block) * block_warps_ + first_warp, warps))
        slowest = std::max(slowest, 1.0 * tally.cycles / std::max(tally.steps, 1U));
      means[call] += slowest / blocks_;
    }
  }
  return median(means);
}

double rounded(double value) {
  if (value == 0) return 0;
  const double scale = std::pow(10, std::max(4 - std::floor(std::log10(std::abs(value))), 0.0));
  return std::round(value * scale) / scale;
}

}  // namespace tilecast
