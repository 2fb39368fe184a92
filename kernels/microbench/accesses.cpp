// Threads' accesses by the shape of a warp's request, atomics and spills.
#include <algorithm>
#include <numeric>

#include "kernels/microbench/benchmarks.hpp"
#include "kernels/microbench/device/micro_mechanisms.cuh"
#include "kernels/microbench/grid.hpp"

namespace tilecast {
namespace {

constexpr int block_warps = access_threads / warp_threads;
constexpr Count l1_resident_bytes = 32 << 10;

struct Rows {
  int width = 0;  ///< of one thread's access
  unsigned row_bytes = 0;
  unsigned pitch_bytes = 0;
  unsigned offset_bytes = 0;
  unsigned columns = 1;
};

class RowWalks {
 public:
  explicit RowWalks(Testbed& testbed) : testbed_(testbed), buffer_(random_buffer(testbed.gpu, dram_buffer_bytes)) {}

  /// From L1 and L2 a walk goes round a footprint that stays there. From DRAM it takes each band once.
  void add(const std::string& kind, const std::string& level, int sms, const Rows& rows) {
    const Count band_rows = Count{requests_in_flight} * warp_threads * rows.width / rows.row_bytes;
    const Count row_footprint =
        std::min<Count>(round_up(Count{rows.row_bytes} * rows.columns, line_bytes), rows.pitch_bytes);
    const Count room = static_cast<Count>(buffer_.bytes()) / 2 / rows.pitch_bytes / band_rows;
    const Count footprint = level == "l1"   ? l1_resident_bytes
                            : level == "l2" ? static_cast<Count>(l2_resident_bytes(testbed_.gpu)) / 2
                                            : static_cast<Count>(flush_bytes);
    const Count warps = Count{sms} * block_warps;
    Count bands = std::clamp<Count>(footprint / row_footprint / band_rows, 1, room);
    // A warp that came round to the bands of its own SM would find them in L1.
    while (level == "l2" && std::gcd(bands, warps) != 1) --bands;
    const Count rounds = level == "dram" ? bands / warps : ceil_div(64, rows.columns);
    if (rounds == 0) return;
    const RowPattern pattern{static_cast<char*>(buffer_.data()) + rows.offset_bytes,
                             rows.row_bytes,
                             rows.pitch_bytes,
                             rows.columns,
                             static_cast<unsigned>(bands),
                             static_cast<unsigned>(rounds)};
    const DeviceKernel kernel = testbed_.gpu.kernel(access_program(), kind + "_" + std::to_string(rows.width));
    const LaunchShape shape{sms, access_threads, kind == "copy" ? requests_in_flight * access_threads * rows.width : 0};
    const Timing timing = testbed_.timer.time([&] { kernel.launch(shape, pattern); },
                                              {.cache = level == "dram" ? Cache::cold : Cache::warm});
    points_.push_back({{"kind", kind},
                       {"level", level},
                       {"sms", sms},
                       {"width_bytes", rows.width},
                       {"row_bytes", rows.row_bytes},
                       {"pitch_bytes", rows.pitch_bytes},
                       {"offset_bytes", rows.offset_bytes},
                       {"columns", rows.columns},
                       {"requests", warps * rounds * rows.columns * requests_in_flight},
                       {"time_us", rounded(timing.time_us())},
                       {"sm_mhz", rounded(timing.sm_mhz)}});
  }

  const Points& points() const { return points_; }

 private:
  Testbed& testbed_;
  DeviceBuffer buffer_;
  Points points_;
};

Rows contiguous(int width, unsigned offset_bytes = 0) {
  const auto bytes = static_cast<unsigned>(width * warp_threads);
  return {width, bytes, bytes, offset_bytes};
}

/// Narrow accesses, requests that straddle sectors and lines, and short rows of which nothing else is used.
std::vector<Rows> request_shapes(const std::vector<int>& widths) {
  std::vector<Rows> shapes;
  for (const int width : widths) {
    shapes.push_back(contiguous(width));
    shapes.push_back(contiguous(width, width));
    if (width != 4 && width != 16) continue;
    for (unsigned row_bytes = width; row_bytes <= line_bytes; row_bytes *= 2) {
      if (row_bytes != 8) shapes.push_back({width, row_bytes, 3 * line_bytes});
    }
    for (const unsigned pitch_bytes : {32, 64}) shapes.push_back({width, static_cast<unsigned>(width), pitch_bytes});
  }
  for (const unsigned row_bytes : {64, 128}) {
    for (const unsigned past : {16, 32, 64}) shapes.push_back({widths.back(), row_bytes, 3 * line_bytes + past});
  }
  return shapes;
}

/// Tiles of a matrix, which a main loop takes from left to right.
std::vector<Rows> tile_shapes() {
  constexpr unsigned matrix_row_bytes = 512;
  std::vector<Rows> shapes;
  for (const unsigned row_bytes : {64, 128, 256}) {
    for (const unsigned past : {0, 16, 32})
      shapes.push_back({16, row_bytes, matrix_row_bytes + past, 0, matrix_row_bytes / row_bytes});
  }
  return shapes;
}

void add_levels(RowWalks& walks, const std::string& kind, int sms, const std::vector<Rows>& shapes) {
  for (const Rows& rows : shapes) {
    if (kind == "load") walks.add(kind, "l1", 1, rows);
    for (const int active : {1, sms}) walks.add(kind, "l2", active, rows);
    walks.add(kind, "dram", sms, rows);
  }
}

}  // namespace

Points measure_accesses(Testbed& testbed) {
  const int sms = testbed.gpu.properties().multiProcessorCount;
  RowWalks walks(testbed);
  add_levels(walks, "load", sms, request_shapes({2, 4, 8, 16}));
  add_levels(walks, "copy", sms, request_shapes({4, 8, 16}));
  add_levels(walks, "store", sms, request_shapes({2, 4, 8, 16}));
  for (const char* kind : {"copy", "store"}) add_levels(walks, kind, sms, tile_shapes());
  return walks.points();
}

Points measure_atomics(Testbed& testbed) {
  const int sms = testbed.gpu.properties().multiProcessorCount;
  RowWalks walks(testbed);
  add_levels(walks, "atomic", sms, {contiguous(2), contiguous(4), {4, 4, 3 * line_bytes}, {4, 32, 3 * line_bytes}});
  if (testbed.gpu.compute_capability() >= 90) add_levels(walks, "atomic", sms, {contiguous(16)});
  Points points = walks.points();

  constexpr unsigned most_lines = 4096;
  constexpr unsigned count = 16;
  const DeviceBuffer data(std::size_t{most_lines} * line_bytes);
  check(cudaMemsetAsync(data.data(), 0, data.bytes(), testbed.gpu.stream()));
  const DeviceKernel contend = testbed.gpu.kernel(access_program(), "contend");
  for (const unsigned lines : {1U, 4U, 16U, 64U, 512U, most_lines}) {
    for (const auto& [lanes, lane_bytes] : {std::pair(1U, 0U), std::pair(32U, 4U), std::pair(32U, 0U)}) {
      const Timing timing = testbed.timer.time(
          [&] { contend.launch({sms, access_threads}, data.data(), lines, lanes, lane_bytes, count); },
          {.cache = Cache::warm});
      points.push_back({{"kind", "contended"},
                        {"lines", lines},
                        {"lanes", lanes},
                        {"lane_bytes", lane_bytes},
                        {"requests", Count{sms} * block_warps * count},
                        {"time_us", rounded(timing.time_us())}});
    }
  }
  for (const char* name : {"ticket", "fence"}) {
    const DeviceKernel kernel = testbed.gpu.kernel(access_program(), name);
    const LaunchShape shape = one_block_per_sm(testbed.gpu, sms, 1);
    const TalliedRun run(testbed, shape, {.cache = Cache::warm},
                         [&](Tally* tallies) { kernel.launch(shape, data.data(), 256U, tallies); });
    points.push_back(
        {{"kind", name}, {"cycles", rounded(run.step_cycles(0, 1))}, {"sm_mhz", rounded(run.throughput(0, 1).sm_mhz)}});
  }
  return points;
}

/// Shared memory is carved out of L1, so a block that takes all of it leaves little room for its spills.
Points measure_spills(Testbed& testbed) {
  const cudaDeviceProp& device = testbed.gpu.properties();
  Points points;
  for (const std::string use : {"reload", "rewrite"}) {
    for (const int words : {16, 64}) {
      const DeviceKernel kernel = testbed.gpu.kernel(spill_program(), use + "_" + std::to_string(words));
      for (const int warps : {4, 8, 16}) {
        for (const auto shared_bytes : {device.sharedMemPerMultiprocessor / 2 + 1, device.sharedMemPerBlockOptin}) {
          const LaunchShape shape{device.multiProcessorCount, warps * warp_threads, static_cast<int>(shared_bytes)};
          const TalliedRun run(testbed, shape, {.cache = Cache::warm},
                               [&](Tally* tallies) { kernel.launch(shape, 8192U / words, 0U, tallies); });
          points.push_back({{"use", use},
                            {"words", words},
                            {"warps", warps},
                            {"shared_bytes", shared_bytes},
                            {"cycles", rounded(run.step_cycles(0, warps) / words)}});
        }
      }
    }
  }
  return points;
}

}  // namespace tilecast
