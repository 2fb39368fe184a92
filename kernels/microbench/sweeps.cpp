// Benchmarks that sweep a buffer once: latencies, how much L2 holds, and streaming kernels.
#include <algorithm>

#include "kernels/microbench/benchmarks.hpp"
#include "kernels/microbench/grid.hpp"

namespace tilecast {
namespace {

constexpr unsigned chip_wide = 32;  // sharers: consecutive blocks go to different GPCs, so these span the partitions

constexpr Count half_bytes = dram_buffer_bytes / 2;

Points::value_type latency_point(const Throughput& loads, double sm_mhz) {
  return {{"cycles", rounded(1 / loads.steps_per_sm_cycle)}, {"sm_mhz", rounded(sm_mhz)}};
}

class Sweeper {
 public:
  explicit Sweeper(Testbed& testbed)
      : testbed_(testbed),
        buffer_(random_buffer(testbed.gpu, dram_buffer_bytes)),
        read_(testbed.gpu.kernel(memory_program(), "sweep_read")),
        write_(testbed.gpu.kernel(memory_program(), "sweep_write")),
        copy_(testbed.gpu.kernel(memory_program(), "sweep_copy")),
        probe_(testbed.gpu.kernel(memory_program(), "probe")) {}

  void read(Count bytes, unsigned sharers, Count offset = 0) const {
    read_.launch({ceil_div(bytes, sweep_block_bytes) * sharers, sweep_threads},
                 static_cast<char*>(buffer_.data()) + offset, sharers);
  }

  void write(Count bytes) const { write_.launch({ceil_div(bytes, sweep_block_bytes), sweep_threads}, buffer_.data()); }

  /// The start of the buffer, which `probe` samples.
  Count probed_bytes() const { return Count{sms()} * probe_rounds * probe_loads * probe_stride_bytes; }

  void copy(Count bytes) const {
    copy_.launch({ceil_div(bytes, sweep_block_bytes), sweep_threads}, buffer_.data(),
                 static_cast<char*>(buffer_.data()) + half_bytes);
  }

  /// The mean latency of loads from every SM, after a flush of L2 and then `prepare`.
  Points::value_type probe(const Call& prepare) const {
    const LaunchShape shape = one_block_per_sm(testbed_.gpu, sms(), 2);
    const TalliedRun run(testbed_, shape, {}, [&](Tally* tallies) {
      prepare();
      probe_.launch(shape, buffer_.data(), 0U, tallies);
    });
    return latency_point(run.throughput(0, 1), run.throughput(1, 1).sm_mhz);
  }

 private:
  int sms() const { return testbed_.gpu.properties().multiProcessorCount; }

  Testbed& testbed_;
  DeviceBuffer buffer_;
  DeviceKernel read_;
  DeviceKernel write_;
  DeviceKernel copy_;
  DeviceKernel probe_;
};

Points::value_type chase(Testbed& testbed, const std::string& kernel_name, auto... arguments) {
  const DeviceKernel kernel = testbed.gpu.kernel(memory_program(), kernel_name);
  const Throughput loads = TalliedRun(testbed, {}, {.cache = Cache::warm}, [&](Tally* tallies) {
                             kernel.launch({}, arguments..., tallies);
                           }).throughput(0, 1);
  return latency_point(loads, loads.sm_mhz);
}

}  // namespace

Points measure_latency(Testbed& testbed) {
  const Sweeper sweeper(testbed);
  const DeviceBuffer ring(warp_threads * sizeof(void*));
  Points points;
  const auto add = [&](const char* level, Points::value_type point) {
    point["level"] = level;
    points.push_back(point);
  };
  add("shared", chase(testbed, "chase_shared"));
  add("l1", chase(testbed, "chase_l1", ring.data()));
  // Once SMs all over the chip have read a line, each partition has a copy. Otherwise it may be in the far one only.
  add("l2_near", sweeper.probe([&] { sweeper.read(sweeper.probed_bytes(), chip_wide); }));
  add("l2", sweeper.probe([&] { sweeper.read(sweeper.probed_bytes(), 1); }));
  add("l2_written", sweeper.probe([&] { sweeper.write(sweeper.probed_bytes()); }));
  add("dram", sweeper.probe([] {}));
  return points;
}

Points measure_l2_capacity(Testbed& testbed) {
  const Sweeper sweeper(testbed);
  const Count l2_bytes = testbed.gpu.properties().l2CacheSize;
  Points points;
  for (const unsigned sharers : {chip_wide, 1U}) {
    for (int twentieths = 2; twentieths <= 40; twentieths += twentieths < 24 ? 1 : 4) {
      const Count bytes = std::max(l2_bytes * twentieths / 20, sweeper.probed_bytes());
      auto point = sweeper.probe([&] { sweeper.read(bytes, sharers); });
      point["sharers"] = sharers;
      point["distance_bytes"] = bytes - sweeper.probed_bytes() * 3 / 4;
      points.push_back(point);
    }
  }
  return points;
}

/// Whole kernels, so that the slope of time over size is the rate. DRAM pays for turning between reads and writes.
Points measure_streams(Testbed& testbed) {
  const Sweeper sweeper(testbed);
  const auto time_us = [&](const Call& call) { return rounded(testbed.timer.time(call).time_us()); };
  Points points;
  for (const int sixty_fourths : {1, 2, 4, 8, 16, 32, 40, 48, 56, 64}) {
    const Count bytes = half_bytes / 64 * sixty_fourths;
    points.push_back({{"bytes", bytes},
                      {"read_us", time_us([&] { sweeper.read(bytes, 1); })},
                      {"write_us", time_us([&] { sweeper.write(bytes); })},
                      {"copy_us", time_us([&] { sweeper.copy(bytes); })}});
  }
  return points;
}

/// Written lines that stay in L2 cost the next kernel their write-back, so its delay tells how many there were.
Points measure_l2_dirty(Testbed& testbed) {
  const Sweeper sweeper(testbed);
  const Count l2_bytes = testbed.gpu.properties().l2CacheSize;
  const auto time_us = [&](const Call& call) { return testbed.timer.time(call).time_us(); };
  const auto evict = [&] { sweeper.read(std::min<Count>(4 * l2_bytes, half_bytes), 1, half_bytes); };
  const double clean_us = time_us(evict);
  Points points;
  for (const int tenths : {1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20}) {
    const Count bytes = l2_bytes * tenths / 10;
    const double write_us = time_us([&] { sweeper.write(bytes); });
    const double both_us = time_us([&] {
      sweeper.write(bytes);
      evict();
    });
    points.push_back({{"bytes", bytes}, {"delay_us", rounded(both_us - write_us - clean_us)}});
  }
  return points;
}

}  // namespace tilecast
