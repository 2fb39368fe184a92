#pragma once

// The rules of our own convolution kernels, which the runner and the performance model both follow. See
// docs/kernels.md.

#include <algorithm>
#include <string_view>

#include "ops/conv/shape.hpp"
#include "ops/gemm/geometry.hpp"

namespace tilecast {

enum class OwnConv { direct, im2col, implicit };

inline constexpr int patch_height = 4;  ///< of the pixels that one warp of `direct` computes
inline constexpr int patch_width = 8;
inline constexpr int patch_pixels = patch_height * patch_width;
inline constexpr int chunk_bytes = 16;  ///< that a thread gathers for a row of the expanded matrix
inline constexpr int expand_threads = 256;
inline constexpr int expand_chunks = 4;  ///< for each thread
inline constexpr int pool_threads = 256;

/// A good schedule for large problems. In `direct`, `tile_k` counts channels, and there is a warp for each patch.
constexpr GemmTiling default_conv_tiling(OwnConv kernel, DType type) {
  if (kernel != OwnConv::direct) return default_gemm_tiling(OwnGemm::mma, type);
  return {.tile_m = 128, .tile_n = 64, .tile_k = 128 / facts(type).bits, .stages = 2, .warps = 4, .group_m = 1};
}

/// What `im2col` hands to the `mma` GEMM. Its rows are padded to whole chunks.
constexpr GemmProblem expanded_gemm(const ConvProblem& conv) {
  GemmProblem matmul = as_gemm(conv);
  matmul.k = round_up(matmul.k, chunk_bytes / whole_bytes(conv.dtype));
  return matmul;
}

/// Expanding this convolution's image copies the filters into rows that are padded as the matrix's are.
constexpr ConvProblem filters_as_image(const ConvProblem& conv) {
  return {.dtype = conv.dtype, .batch = conv.out_channels, .in_channels = conv_shape(conv).depth};
}

constexpr bool pads_filters(const ConvProblem& conv) { return expanded_gemm(conv).k != conv_shape(conv).depth; }

/// The rows of A whose places in the image a thread of `implicit` holds, in two registers each.
constexpr int gathered_rows(DType type, const GemmTiling& tiling) {
  return static_cast<int>(ceil_div(Count{tiling.tile_m} * tiling.tile_k * whole_bytes(type) / chunk_bytes,
                                   Count{tiling.warps} * warp_threads));
}

constexpr int implicit_data_registers(const ConvProblem& conv, const GemmTiling& tiling) {
  const GemmGeometry block = gemm_geometry(OwnGemm::mma, pixel_gemm(conv), tiling);
  return gemm_data_registers(OwnGemm::mma, block.warp_m, block.warp_n) + 2 * gathered_rows(conv.dtype, tiling);
}

constexpr GemmGeometry implicit_geometry(const ConvProblem& conv, const GemmTiling& tiling) {
  GemmGeometry block = gemm_geometry(OwnGemm::mma, pixel_gemm(conv), tiling);
  // Addresses and counters come on top. Narrow copies, and many rows, need more.
  const bool narrow = block.copy_bytes < 8;
  const int addressing = (narrow ? 46 : 38) + (gathered_rows(conv.dtype, tiling) > (narrow ? 4 : 2) ? 10 : 0);
  block.register_cap = register_tier(implicit_data_registers(conv, tiling) + addressing, block.threads);
  return block;
}

struct DirectGeometry {
  int threads = 0;
  int copy_bytes = 0;
  int register_cap = 0;
  Count spacing = 0;  ///< of the filter's places in a patch's window, which leaves out the pixels that a stride skips
  Count window_width = 0;
  Count window_pixels = 0;
  Count patches_down = 0;
  Count patches_across = 0;
  Count patches = 0;  ///< of the whole batch
  Count shared_bytes = 0;
};

constexpr DirectGeometry direct_geometry(const ConvProblem& conv, const GemmTiling& tiling) {
  const ConvShape shape = conv_shape(conv);
  const int step_bytes = tiling.tile_k * whole_bytes(conv.dtype);
  DirectGeometry block{.threads = tiling.tile_m / patch_pixels * warp_threads,
                       .copy_bytes = std::min(gemm_copy_bytes(pixel_gemm(conv)), step_bytes),
                       .spacing = std::min(conv.stride, conv.filter),
                       .patches_down = ceil_div(shape.height, patch_height),
                       .patches_across = ceil_div(shape.width, patch_width)};
  // A thread has a sum for each filter. The compiler reads the next four channels ahead, where a step has more.
  const bool lean = tiling.tile_k == 4 && block.copy_bytes >= 4;
  block.register_cap = register_tier(tiling.tile_n + (lean ? 64 : 96), block.threads);
  block.window_width = (patch_width - 1) * block.spacing + conv.filter;
  block.window_pixels = ((patch_height - 1) * block.spacing + conv.filter) * block.window_width;
  block.patches = conv.batch * block.patches_down * block.patches_across;
  const Count slots = tiling.tile_m / patch_pixels * block.window_pixels + conv.filter * conv.filter * tiling.tile_n;
  block.shared_bytes = slots * step_bytes * tiling.stages;
  return block;
}

constexpr std::string_view direct_objection(const GemmTiling& tiling) {
  if (!power_of_two_within(tiling.tile_m, patch_pixels, 256)) return "tile_m must be 32, 64, 128 or 256 pixels";
  if (!power_of_two_within(tiling.tile_n, 32, 64)) return "tile_n must be 32 or 64 filters";
  if (!power_of_two_within(tiling.tile_k, 4, 16)) return "tile_k must be 4, 8 or 16 channels";
  if (tiling.stages < 2 || tiling.stages > 4) return "stages must be from 2 to 4";
  if (tiling.warps != tiling.tile_m / patch_pixels) return "a warp takes 32 pixels, so warps must be tile_m / 32";
  return tiling.splits > 1 ? "only im2col and implicit split k" : "";
}

/// Why a type or a schedule is not legal, or nothing. Whether its shared memory fits is for the GPU to say.
constexpr std::string_view conv_objection(OwnConv kernel, const ConvProblem& conv, const GemmTiling& tiling) {
  const bool half = conv.dtype == DType::fp16 || conv.dtype == DType::bf16;
  if (kernel == OwnConv::direct)
    return half || conv.dtype == DType::fp32 ? direct_objection(tiling) : "direct takes fp16, bf16 or fp32";
  if (!half && conv.dtype != DType::tf32) return "im2col and implicit take fp16, bf16 or tf32";
  const auto objection = gemm_objection(OwnGemm::mma, pixel_gemm(conv), tiling);
  if (!objection.empty() || kernel == OwnConv::im2col) return objection;
  if (gathered_rows(conv.dtype, tiling) > 16 || implicit_data_registers(conv, tiling) > 208)
    return "a thread has no registers for the places of its rows: use more warps, or a smaller tile_m or tile_k";
  return {};
}

}  // namespace tilecast
