#pragma once

#include <algorithm>
#include <bit>
#include <string_view>

#include "model/case.hpp"
#include "model/chain.hpp"
#include "model/units.hpp"

// The geometry of our memory-bound kernels, which the runner and the lowerings share. An objection is empty if the
// kernel can run the case.
namespace tilecast {

inline constexpr int packet_bytes = 16;  ///< what a thread moves in one access
inline constexpr int default_elementwise_warps = 8;
inline constexpr int most_held_packets = 8;  ///< of a row, in one thread
inline constexpr int rowwise_shared_bytes = 256;
inline constexpr int bias_row = 1024;  ///< an elementwise `bias` repeats after this many elements

constexpr int packet_elements(DType type) { return packet_bytes * 8 / facts(type).bits; }

constexpr bool is_power_of_two_in(int value, int least, int most) {
  return value >= least && value <= most && std::has_single_bit(static_cast<unsigned>(value));
}

constexpr std::string_view float_type_objection(DType type) {
  return type == DType::fp32 || type == DType::fp16 || type == DType::bf16 ? "" : "it takes fp32, fp16 and bf16";
}

/// What is touched for each element of a long array that is read with a stride.
struct StridedRead {
  Bytes sector_bytes = 0;
  Bytes line_bytes = 0;
  Bytes burst_bytes = 0;
  double bursts_apart = 1;  ///< from one burst that is read to the next
};

constexpr StridedRead strided_read(Bytes element, Count stride, Count burst_bytes) {
  const Bytes apart = element * stride;
  const Bytes burst = std::max<Bytes>(burst_bytes, sector_bytes);
  return {std::min<Bytes>(apart, sector_bytes), std::min<Bytes>(apart, line_bytes), std::min(apart, burst),
          std::max(apart / burst, 1.0)};
}

/// What makes an elementwise problem malformed for any implementation.
constexpr std::string_view elementwise_fault(const Problem& problem) {
  if (problem.chain.empty()) return "op needs an operation; the one that does nothing is copy";
  if (std::ranges::count(problem.chain, Op::maxpool) > 0) return "maxpool needs an image: it is an epilogue of conv2d";
  if (problem.divergence > warp_threads) return "divergence can be at most 32, a path for each thread of a warp";
  return "";
}

/// The cap for a launch that reads so many inputs.
constexpr int elementwise_registers(int inputs) { return inputs <= 2 ? 32 : inputs <= 4 ? 64 : 128; }

constexpr std::string_view elementwise_objection(const Problem& problem, int warps, bool fuse) {
  if (!is_power_of_two_in(warps, 1, 16)) return "warps must be a power of two up to 16";
  if (fuse && count_inputs(problem.chain, SecondInput::array) > 8) return "a fused chain can add or multiply 8 arrays";
  return float_type_objection(problem.dtype);
}

/// A block takes `tile_m` rows, and keeps `tile_n` columns of each in registers. It reads the others twice.
struct RowTiling {
  int tile_m = 1;
  int tile_n = 1;
  int warps = 1;

  constexpr int lanes() const { return warps * warp_threads / tile_m; }  ///< that share a row
  constexpr int held_packets(DType type) const { return tile_n / (lanes() * packet_elements(type)); }
};

constexpr bool rows_are_aligned(const Problem& problem) { return problem.cols % packet_elements(problem.dtype) == 0; }

/// Completes a schedule. A thread gets about four packets, and a block at least four warps.
constexpr RowTiling row_tiling(const Problem& problem, const Schedule& pinned) {
  const int width = packet_elements(problem.dtype);
  const Count packets = ceil_div(pinned.tile_n.value_or(problem.cols), width);
  const auto wanted = static_cast<int>(std::bit_ceil(std::min<std::uint64_t>(ceil_div(packets, 4), 1024)));
  const Count rows_warps = Count{wanted} * pinned.tile_m.value_or(1) / warp_threads;
  const int warps = pinned.warps.value_or(std::clamp<Count>(rows_warps, 4, 32));
  const int tile_m = pinned.tile_m.value_or(std::max(warps * warp_threads / wanted, 1));
  const int lanes = std::max(warps * warp_threads / tile_m, 1);
  const Count held = std::min<Count>(ceil_div(packets, lanes), most_held_packets);
  return {tile_m, pinned.tile_n.value_or(held * lanes * width), warps};
}

constexpr int rowwise_registers(const Problem& problem, const RowTiling& tiling) {
  const int packets = std::max(tiling.held_packets(problem.dtype), problem.cols > tiling.tile_n ? 5 : 0);
  if (packets > 4) return 64;
  if (!rows_are_aligned(problem)) return 48;
  return packets <= 2 ? 32 : problem.kernel == Kernel::rmsnorm ? 40 : 48;
}

constexpr std::string_view rowwise_objection(const Problem& problem, const RowTiling& tiling) {
  if (const auto objection = float_type_objection(problem.dtype); !objection.empty()) return objection;
  if (!is_power_of_two_in(tiling.warps, 1, 32)) return "warps must be a power of two up to 32";
  if (!is_power_of_two_in(tiling.tile_m, 1, tiling.warps * warp_threads))
    return "tile_m must be a power of two, and at most the block's threads";
  const int span = tiling.lanes() * packet_elements(problem.dtype);
  if (tiling.tile_n % span != 0 || tiling.tile_n > most_held_packets * span)
    return "tile_n must give each thread of a row 1 to 8 times 16 bytes";
  return "";
}

struct TransposeTiling {
  bool staged = true;  ///< through shared memory
  int tile_m = 64;
  int tile_n = 64;
  int warps = 8;
  bool swizzle = true;

  constexpr int turns() const { return tile_m * tile_n / (warps * warp_threads); }  ///< elements of a thread
};

constexpr TransposeTiling transpose_tiling(bool staged, const Schedule& pinned) {
  const int tile_m = pinned.tile_m.value_or(staged ? 64 : 32);
  const int tile_n = pinned.tile_n.value_or(staged ? 64 : 32);
  const Count warps = std::clamp<Count>(Count{tile_m} * tile_n / (Count{16} * warp_threads), staged ? 4 : 8, 32);
  return {staged, tile_m, tile_n, pinned.warps.value_or(warps), staged && pinned.swizzle.value_or(true)};
}

constexpr int transpose_shared_bytes(DType type, const TransposeTiling& tiling) {
  return tiling.staged ? tiling.tile_m * tiling.tile_n * facts(type).bits / 8 : 0;
}

constexpr int transpose_registers(DType type, const TransposeTiling& tiling) {
  const int words = tiling.turns() * (type == DType::fp64 ? 2 : 1);
  return words <= 8 ? 32 : words <= 16 ? 40 : 64;
}

/// The passes through shared memory in which a warp reads 32 elements of a column.
constexpr int column_passes(DType type, const TransposeTiling& tiling) {
  if (tiling.swizzle) return type == DType::fp64 ? 2 : 1;
  return std::min(tiling.tile_n * facts(type).bits / 32, warp_threads);
}

constexpr std::string_view transpose_objection(DType type, const TransposeTiling& tiling) {
  if (facts(type).bits < 8 || facts(type).scale_block > 0) return "it takes types of whole bytes, without scales";
  if (!is_power_of_two_in(tiling.tile_m, 32, 128) || !is_power_of_two_in(tiling.tile_n, 32, 128))
    return "tile sides must be 32, 64 or 128";
  if (!is_power_of_two_in(tiling.warps, 1, 32)) return "warps must be a power of two up to 32";
  if (tiling.warps * warp_threads < std::max(tiling.tile_m, tiling.tile_n))
    return "a block needs a thread for each place along the tile's longer side: use more warps";
  if (tiling.turns() > (type == DType::fp64 ? 16 : 32))
    return "a thread can move at most 32 elements, or 16 of fp64: use more warps or a smaller tile";
  if (transpose_shared_bytes(type, tiling) > 48 << 10) return "a tile can have at most 48 KiB";
  return "";
}

}  // namespace tilecast
