#pragma once

// The rules of our own GEMM kernels, which the runner and the performance model both follow. See docs/kernels.md.

#include <algorithm>
#include <bit>
#include <string_view>

#include "model/plan/schedule.hpp"
#include "ops/gemm/problem.hpp"

namespace tilecast {

enum class OwnGemm { naive, simt, wmma, mma };

/// A whole schedule. `naive` reads only `tile_m`, `tile_n` and `group_m`.
struct GemmTiling {
  int tile_m = 128;
  int tile_n = 128;
  int tile_k = 32;  ///< in elements
  int stages = 3;
  int warps = 4;
  int group_m = 8;
  int splits = 1;
  bool swizzle = true;  ///< `mma` only

  bool operator==(const GemmTiling&) const = default;
};

/// What a legal schedule makes of a block.
struct GemmGeometry {
  int threads = 0;
  int warp_m = 0;  ///< the part of the tile that one warp computes
  int warp_n = 0;
  int copy_bytes = 0;  ///< what one thread moves from global memory in one instruction; under 4 it waits for the data
  int shared_bytes = 0;
  int register_cap = 0;  ///< the compiler is held to this many for each thread
};

inline constexpr int own_max_registers = 255;
inline constexpr int simt_row_padding = 4;            ///< floats, which spread a transposing copy over the banks
inline constexpr int wmma_row_padding_bytes = 16;     ///< moves each of eight rows to banks of its own
inline constexpr int wmma_patch_bytes = 16 * 16 * 4;  ///< each warp's results pass through shared memory
inline constexpr int split_reduce_threads = 256;      ///< each sums `split_reduce_elements` outputs over the splits
inline constexpr int split_reduce_elements = 4;

constexpr bool a_transposed(Layout layout) { return layout == Layout::tn || layout == Layout::tt; }
constexpr bool b_transposed(Layout layout) { return layout == Layout::nt || layout == Layout::tt; }
constexpr int whole_bytes(DType type) { return facts(type).bits / 8; }

constexpr bool power_of_two_within(int value, int least, int most) {
  return value >= least && value <= most && std::has_single_bit(static_cast<unsigned>(value));
}

/// A good schedule for large problems.
constexpr GemmTiling default_gemm_tiling(OwnGemm kernel, DType type) {
  switch (kernel) {
    case OwnGemm::naive:
      return {.tile_m = 8, .tile_n = 32, .tile_k = 1, .stages = 1, .warps = 8, .group_m = 1};
    case OwnGemm::simt:
      return {.tile_k = 16, .stages = 3, .warps = 8};
    case OwnGemm::wmma:
      return {.tile_k = 64, .stages = 2, .warps = 4};
    default:
      return {.tile_k = 8 * 128 / facts(type).bits, .stages = 3, .warps = 4};
  }
}

/// The widest copy, up to 16 bytes, to which every row of both operands is aligned.
constexpr int gemm_copy_bytes(const GemmProblem& problem) {
  const Count a_row = a_transposed(problem.layout) ? problem.m : problem.k;
  const Count b_row = b_transposed(problem.layout) ? problem.k : problem.n;
  const Count bytes = (a_row | b_row) * whole_bytes(problem.dtype) | 16;
  return static_cast<int>(bytes & -bytes);
}

/// How many blocks fit in an SM's four register files, each of 512 registers a lane, given out in units of 8.
constexpr int blocks_by_registers(int registers, int block_threads) {
  const int warps = 4 * (512 / static_cast<int>(round_up(registers, 8)));
  return std::clamp(warps * warp_threads / block_threads, 1, 32);
}

/// The most registers a thread can have while as many blocks fit as with `registers`.
constexpr int register_tier(int registers, int block_threads) {
  const int warps = blocks_by_registers(registers, block_threads) * block_threads / warp_threads;
  return std::min(512 / static_cast<int>(ceil_div(warps, 4)) / 8 * 8, own_max_registers);
}

/// Registers that a warp tile needs for its accumulators and operand fragments, which all but `wmma` load ahead.
constexpr int gemm_data_registers(OwnGemm kernel, int warp_m, int warp_n) {
  const int fragments = kernel == OwnGemm::simt ? warp_m / 4 + warp_n / 8 : (warp_m + warp_n) / 4;
  return warp_m * warp_n / warp_threads + (kernel == OwnGemm::wmma ? 1 : 2) * fragments;
}

/// Meaningful once `gemm_objection` has none.
constexpr GemmGeometry gemm_geometry(OwnGemm kernel, const GemmProblem& problem, const GemmTiling& tiling) {
  if (kernel == OwnGemm::naive) {
    const int warp_n = std::min(tiling.tile_n, warp_threads);
    return {tiling.tile_m * tiling.tile_n, warp_threads / warp_n, warp_n, 4, 0, 32};
  }
  GemmGeometry block{tiling.warps * warp_threads, tiling.tile_m, tiling.tile_n};
  // Halving the longer side keeps warp tiles square, which reads the least shared memory.
  for (int warps = 1; warps < tiling.warps; warps *= 2)
    (block.warp_m >= block.warp_n ? block.warp_m : block.warp_n) /= 2;

  block.copy_bytes = kernel == OwnGemm::simt ? 4 : gemm_copy_bytes(problem);
  int stage_bytes = (tiling.tile_m + tiling.tile_n) * tiling.tile_k * whole_bytes(problem.dtype);
  if (kernel == OwnGemm::simt) stage_bytes += 2 * tiling.tile_k * simt_row_padding * 4;
  if (kernel == OwnGemm::wmma) {
    const int a_rows = a_transposed(problem.layout) ? tiling.tile_k : tiling.tile_m;
    const int b_rows = b_transposed(problem.layout) ? tiling.tile_n : tiling.tile_k;
    stage_bytes += (a_rows + b_rows) * wmma_row_padding_bytes;
  }
  block.shared_bytes =
      std::max(tiling.stages * stage_bytes, kernel == OwnGemm::wmma ? tiling.warps * wmma_patch_bytes : 0);

  // Addresses and counters come on top. Narrow copies, and many of them, need more.
  const int copies = stage_bytes / (block.threads * block.copy_bytes);
  const int usual = kernel == OwnGemm::simt ? 32 : kernel == OwnGemm::wmma ? 40 : 48;
  const int addressing = usual + (copies > (kernel == OwnGemm::mma ? 8 : 16) ? 16 : 0);
  block.register_cap =
      register_tier(gemm_data_registers(kernel, block.warp_m, block.warp_n) + addressing, block.threads);
  return block;
}

/// Why a kernel cannot compute a problem with any schedule, or nothing.
constexpr std::string_view gemm_problem_objection(OwnGemm kernel, const GemmProblem& problem) {
  using enum DType;
  const DType type = problem.dtype;
  const bool half = type == fp16 || type == bf16;
  if (kernel == OwnGemm::naive || kernel == OwnGemm::simt) {
    if (type != fp32) return "naive and simt take fp32 only";
  } else if (kernel == OwnGemm::wmma) {
    if (!half) return "wmma takes fp16 or bf16";
  } else if (!half && type != tf32 && type != int8) {
    return "mma takes fp16, bf16, tf32 or int8";
  }
  if (output_type(problem) != facts(type).product && (!half || output_type(problem) != fp32)) {
    return "out_dtype must be the type's usual output, or fp32 for fp16 and bf16";
  }
  if (type == int8 && !problem.chain.empty())
    return "an epilogue needs floating-point accumulators, and int8's are integers";
  if (type == int8 && problem.layout != Layout::nt) return "int8 needs layout nt: ldmatrix cannot transpose bytes";
  return {};
}

/// Why a schedule is not legal, or nothing. Whether its shared memory fits is for the GPU to say.
constexpr std::string_view gemm_objection(OwnGemm kernel, const GemmProblem& problem, const GemmTiling& tiling) {
  if (const auto objection = gemm_problem_objection(kernel, problem); !objection.empty()) return objection;
  if (tiling.group_m < 1) return "group_m must be at least 1";
  if (tiling.splits < 1 || tiling.splits > 256) return "splits must be from 1 to 256";
  if (tiling.splits > 1 && kernel != OwnGemm::mma) return "only mma splits k";
  if (kernel == OwnGemm::naive) {
    const bool legal = power_of_two_within(tiling.tile_m, 1, 1024) && power_of_two_within(tiling.tile_n, 1, 1024) &&
                       power_of_two_within(tiling.tile_m * tiling.tile_n, warp_threads, 1024);
    return legal ? "" : "a naive tile is its block: powers of two that make 32 to 1,024 threads";
  }
  if (!power_of_two_within(tiling.tile_m, 16, 256) || !power_of_two_within(tiling.tile_n, 16, 256)) {
    return "tile_m and tile_n must be powers of two from 16 to 256";
  }
  const int bytes = whole_bytes(problem.dtype);
  if (kernel == OwnGemm::simt && !power_of_two_within(tiling.tile_k, 8, 32)) return "tile_k must be 8, 16 or 32";
  if (kernel == OwnGemm::wmma && !power_of_two_within(tiling.tile_k, 16, 128))
    return "tile_k must be 16, 32, 64 or 128";
  if (kernel == OwnGemm::mma && !power_of_two_within(tiling.tile_k, 64 / bytes, 256 / bytes)) {
    return "tile_k must span 64, 128 or 256 bytes: fragments are loaded one 32-byte slice ahead";
  }
  if (tiling.stages < 2 || tiling.stages > 8) return "stages must be from 2 to 8";
  if (!power_of_two_within(tiling.warps, 1, 8)) return "warps must be 1, 2, 4 or 8";

  const GemmGeometry block = gemm_geometry(kernel, problem, tiling);
  if (block.warp_m < 16 || block.warp_n < (kernel == OwnGemm::simt ? 32 : 16)) {
    return "a warp needs at least 16x16 of the tile (16x32 in simt): use fewer warps or a larger tile";
  }
  if (gemm_data_registers(kernel, block.warp_m, block.warp_n) > (kernel == OwnGemm::wmma ? 168 : 200)) {
    return "a warp's share of the tile does not fit in its registers: use more warps or a smaller tile";
  }
  return {};
}

}  // namespace tilecast
