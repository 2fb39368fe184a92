#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "model/plan/occupancy.hpp"
#include "ops/gemm/cublas.hpp"

// A tile has whole 64-row slabs along one side, either one, and a multiple of 8 along the other. The library
// seldom picks an odd multiple beyond 24, so those are tried only when they are pinned.
namespace tilecast {
namespace {

constexpr std::array slab_sides{64, 128, 192, 256, 320, 384, 512};
constexpr std::array usual_sides{8, 16, 24, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 240, 256};
constexpr std::array tf32_sides{64, 128, 256};
constexpr int side_unit = 8;
constexpr int widest_instruction = 256;
constexpr int step_bytes = 128;
constexpr int consumer_groups = 2;
constexpr int specialised_threads = (consumer_groups + 1) * warpgroup_warps * warp_threads;
constexpr int most_results_of_a_group = 128 * 176;  // that one warpgroup can hold in registers
constexpr int most_results = 128 * 320;
constexpr int most_fp8_results = 128 * 160;  // fp8 accumulators are moved into a second, more exact set
constexpr int staging_bytes = 8 * 1024;

std::string_view family_of(const GemmProblem& problem) {
  if (problem.dtype == DType::fp8) return "cublas.specialised.fp8";
  if (problem.dtype != DType::tf32) return "cublas.specialised";
  // The tensor instruction transposes only 16-bit operands. Others pass through registers on their way to it.
  return problem.layout == Layout::nt ? "cublas.specialised.tf32" : "cublas.specialised.tf32.transposing";
}

/// The cluster that saves the most reads from L2 without adding a wave. Large ones leave SMs unused, so only grids
/// of one wave get them.
Cluster best_cluster(const TileChoice& tile, const Request<GemmProblem>& request) {
  const Count along_m = ceil_div(request.problem.m, tile.tile_m);
  const Count along_n = ceil_div(request.problem.n, tile.tile_n);
  const auto waves = [&](Cluster cluster) {
    const double tiles =
        1.0 * round_up(along_m, cluster.m) * round_up(along_n, cluster.n) * tile.splits * request.problem.batch;
    return std::ceil(tiles / std::max(usable_sms(cluster.blocks(), request.hardware), 1));
  };
  const auto reads = [&](Cluster cluster) { return 1.0 * tile.tile_m / cluster.n + 1.0 * tile.tile_n / cluster.m; };
  const double fewest_waves = waves({});
  Cluster best;
  for (const Cluster cluster : {Cluster{2, 1}, {1, 2}, {4, 1}, {1, 4}, {4, 2}, {2, 4}}) {
    if (cluster.blocks() > std::min(request.hardware.sm.max_cluster_blocks, fewest_waves == 1 ? 8 : 2)) continue;
    if (cluster.m > along_m || cluster.n > along_n || reads(cluster) >= reads(best)) continue;
    if (usable_sms(cluster.blocks(), request.hardware) > 0 && waves(cluster) == fewest_waves) best = cluster;
  }
  return best;
}

/// Raster groups run along the shorter side, and hold as many tiles as leave their operand in a corner of L2.
int raster_group_tiles(const TileChoice& tile, const Request<GemmProblem>& request) {
  const GemmProblem& problem = request.problem;
  const Tuning& tuning = request.fitted["cublas.specialised"];
  const Bytes slice = element_bytes(problem.dtype) * (problem.m > problem.n ? tile.tile_n : tile.tile_m) * problem.k;
  return static_cast<int>(std::max(tuning.raster_tiles, tuning.raster_mib * 1024 * 1024 / slice));
}

GemmKernel build(const TileChoice& tile, int tile_k, const Request<GemmProblem>& request) {
  const Schedule& pinned = request.pinned;
  const GemmProblem& problem = request.problem;
  const Count stage = stage_bytes(tile.tile_m, tile.tile_n, tile_k, problem);
  const int results = tile.tile_m * tile.tile_n * (problem.dtype == DType::fp8 ? 2 : 1);
  const bool ping_pong = results <= most_results_of_a_group;
  GemmKernel kernel{.family = family_of(problem),
                    .code = "gemm_wgmma",
                    .tile_m = tile.tile_m,
                    .tile_n = tile.tile_n,
                    .tile_k = tile_k,
                    .stages = pinned.stages.value_or(std::clamp<Count>(
                        (request.hardware.shared.max_block_bytes - staging_bytes) / stage, 2, most_stages)),
                    .warps = warpgroup_warps * (ping_pong ? 1 : consumer_groups),
                    .group_m = pinned.group_m.value_or(raster_group_tiles(tile, request)),
                    .rasters_along_n = !pinned.group_m && problem.m > problem.n,
                    .cluster = pinned.cluster ? *pinned.cluster : best_cluster(tile, request),
                    .splits = tile.splits,
                    .path = MatrixPath::async_mma,
                    .copy = CopyPath::bulk,
                    .persistent = pinned.persistent.value_or(true),
                    .ping_pong = ping_pong,
                    .threads = specialised_threads};
  kernel.shared_bytes = kernel.stages * stage + staging_bytes;

  // Each instruction reads a slab of one operand and its whole width of the other.
  const auto reads_with_slabs_along = [&](int slab_side, int other_side) {
    const Count slabs = ceil_div(slab_side, warpgroup_rows);
    const Count pieces =
        std::max(ceil_div(other_side, widest_instruction), ping_pong ? 1 : 1 + slabs % consumer_groups);
    return std::pair(slabs * round_up(other_side, side_unit), slabs * (pieces * warpgroup_rows + other_side));
  };
  kernel.transposed =
      reads_with_slabs_along(tile.tile_n, tile.tile_m) < reads_with_slabs_along(tile.tile_m, tile.tile_n);
  if (problem.dtype == DType::tf32 && problem.layout != Layout::nt) {
    kernel.a_in_registers = true;
    const double words = 1.0 * (kernel.transposed ? tile.tile_n : tile.tile_m) * tile_k / kernel.warps / warp_threads;
    kernel.staging = shared_accesses(words, 1);
  }

  // The producer hands its registers to the consumers, so a block is launched with all that there are.
  const int limit = register_limit(specialised_threads, request.hardware);
  kernel.registers = {1.0 * limit, 1.0 * limit * results / most_results};
  return kernel;
}

}  // namespace

std::vector<GemmKernel> specialised_cublas_kernels(const Request<GemmProblem>& request) {
  const GemmProblem& problem = request.problem;
  const Schedule& pinned = request.pinned;
  const int tile_k = pinned.tile_k.value_or(step_bytes / element_bytes(problem.dtype));
  const int most = problem.dtype == DType::fp8 ? most_fp8_results : most_results;
  ShortList list(request, MatrixPath::async_mma, request.fitted[family_of(problem)]);
  const auto consider = [&](int tile_m, int tile_n) {
    if (pinned.tile_m.value_or(tile_m) == tile_m && pinned.tile_n.value_or(tile_n) == tile_n)
      list.consider(tile_m, tile_n, tile_k);
  };

  if (pinned.tile_m && pinned.tile_n) {
    consider(*pinned.tile_m, *pinned.tile_n);
  } else if (problem.dtype == DType::tf32) {
    for (const int tile_m : tf32_sides) {
      for (const int tile_n : tf32_sides) {
        if (tile_m * tile_n <= most) consider(tile_m, tile_n);
      }
    }
  } else {
    const auto consider_side = [&](int slabs, int side, int shorter) {
      if (slabs * side > most) return;
      if (slabs < problem.m + warpgroup_rows && shorter < problem.n) consider(slabs, side);
      if (slabs < problem.n + warpgroup_rows && shorter < problem.m && side % warpgroup_rows != 0)
        consider(side, slabs);
    };
    const int given = pinned.tile_m.value_or(pinned.tile_n.value_or(side_unit));
    for (const int slabs : slab_sides) {
      int shorter = 0;
      for (const int side : usual_sides) consider_side(slabs, side, std::exchange(shorter, side));
      if (given <= widest_instruction && std::ranges::count(usual_sides, given) == 0) consider_side(slabs, given, 0);
    }
  }
  if (list.choices().empty()) consider(pinned.tile_m.value_or(warpgroup_rows), pinned.tile_n.value_or(warpgroup_rows));

  std::vector<GemmKernel> kernels;
  kernels.reserve(list.choices().size());
  for (const TileChoice& tile : list.choices()) kernels.push_back(build(tile, tile_k, request));
  return kernels;
}

}  // namespace tilecast
