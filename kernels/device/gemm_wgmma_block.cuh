// The parameters of the wgmma GEMM, what lies where in its shared memory, and the order of its tiles.
// Parameters: TYPE, OUT_TYPE, A_TRANSPOSED, B_TRANSPOSED, TILE_M, TILE_N, TILE_K, STAGES, WARPS (that multiply),
// CLUSTER_M, CLUSTER_N, TMA, SPECIALIZE, CHUNK_BYTES, LATE_STORES, RUN_STEPS and MIN_BLOCKS.
#pragma once

#include "gemm_arguments.cuh"
#include "hopper.cuh"

using tilecast::GemmArguments;

constexpr DType type = DType{TYPE}, out_type = DType{OUT_TYPE};
constexpr int size = bytes_of(type);
constexpr int cluster_blocks = CLUSTER_M * CLUSTER_N;
constexpr int producer_warps = SPECIALIZE ? 4 : 0, threads = 32 * (producer_warps + WARPS);

/// A stage is one or two layers, each 128 bytes deep: A's part, then B's. A part is rows of 128 bytes. They run along
/// `k`, or else they make up panels that are 64 elements wide and 64 deep. Either way, 64 rows of A are 8 KiB.
constexpr int layer_depth = 128 / size, layers = TILE_K / layer_depth;
constexpr u32 panel_bytes = 64 * 128, a_bytes = TILE_M * 128, layer_bytes = a_bytes + TILE_N * 128;
constexpr u32 stage_bytes = layers * layer_bytes;
constexpr bool a_in_panels = A_TRANSPOSED, b_in_panels = !B_TRANSPOSED;

/// Each warp's results leave through two patches of 16 rows.
constexpr u32 patch_bytes = 16 * 128;

struct SharedPlan {
  u32 stages = swizzle_aligned_base();
  u32 patches = stages + STAGES * stage_bytes;
  Mbarrier full{patches + WARPS * 2 * patch_bytes};
  Mbarrier empty = full[STAGES];
};

struct Tile {
  int row, column, matrix;
};

/// A cluster takes every so many-th of the patches of `CLUSTER_M` by `CLUSTER_N` tiles. These run down a band of
/// `group_m` rows of tiles before they move right; then comes the batch. Without persistence, it has only one.
struct TileOrder {
  const GemmArguments& gemm;
  u32 index = blockIdx.x / cluster_blocks;

  DEVICE u32 down() const { return ceil_div<u32>(gemm.m, TILE_M * CLUSTER_M); }
  DEVICE u32 across() const { return ceil_div<u32>(gemm.n, TILE_N * CLUSTER_N); }
  DEVICE bool done() const { return index >= down() * across() * gemm.batch; }
  DEVICE void advance() { index += gridDim.x / cluster_blocks; }

  DEVICE Tile tile() const {
    const u32 matrix = index / (down() * across()), place = index % (down() * across());
    const u32 group = min(ceil_div<u32>(gemm.group_m, CLUSTER_M), down());
    const u32 band = place / (group * across()), within = place % (group * across());
    const u32 height = min(down() - band * group, group), rank = blockIdx.x % cluster_blocks;
    const u32 row = (band * group + within % height) * CLUSTER_M + rank % CLUSTER_M;
    const u32 column = within / height * CLUSTER_N + rank / CLUSTER_M;
    return {static_cast<int>(row * TILE_M), static_cast<int>(column * TILE_N), static_cast<int>(matrix)};
  }
};
