#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/gemm/cublas.hpp"
#include "ops/gemm/open_kernels.hpp"
#include "ops/gemm/operator.hpp"

// DeepSeek's GEMM for fp8 with block scales. The candidates and the rule that picks one are those of its heuristics for
// Hopper, with its own figures for the caches.
namespace tilecast {
namespace {

constexpr double assumed_l1_bytes_per_clock = 128;
constexpr double assumed_port_bytes_per_clock = 64;
constexpr double assumed_l2_bytes_per_clock = 8e6 / 1.3e3;

/// The busier of L1 and L2, over whole waves.
double estimated_cycles(const Schedule& tile, const Request<GemmProblem>& request) {
  const GemmProblem& problem = request.problem;
  const double rows = *tile.tile_m;
  const double columns = *tile.tile_n;
  const double sms = request.hardware.sm.count;
  const double waves =
      std::ceil(1.0 * problem.batch * ceil_div(problem.m, *tile.tile_m) * ceil_div(problem.n, *tile.tile_n) / sms);
  if (waves == 1 && tile.cluster->blocks() > 1) return std::numeric_limits<double>::infinity();
  const Bytes results = 2 * rows * columns;
  const Bytes l2 = problem.k * (rows / tile.cluster->n + columns / tile.cluster->m) + results;
  const Bytes l1 = problem.k * (rows + std::max<double>(rows, warpgroup_rows) + 2 * columns) + 2 * results;
  return waves * std::max(l1 / assumed_l1_bytes_per_clock,
                          l2 / std::min(assumed_port_bytes_per_clock, assumed_l2_bytes_per_clock / sms));
}

/// A tile may reach into a second block of the weights' scales only in a way that repeats.
Dimension deepgemm_tiles(const GemmProblem& problem) {
  Dimension tiles;
  for (const int tile_m : {64, 128, 16, 32, 256}) {
    if (tile_m < warpgroup_rows && problem.m > tile_m) continue;
    for (const int tile_n : {16, 32, 48, 64, 80, 96, 112, 128, 144, 160, 192}) {
      if (tile_m <= 128 || tile_n <= 128) tiles.choices.push_back({.tile_m = tile_m, .tile_n = tile_n});
    }
  }
  return tiles;
}

Schedule picked_tile(const Request<GemmProblem>& request) {
  const Dimension tiles = deepgemm_tiles(request.problem);
  Schedule best;
  double least = 0;
  for (const Cluster cluster : {Cluster{1, 1}, {1, 2}, {2, 1}}) {
    for (Schedule tile : tiles.choices) {
      tile.cluster = cluster;
      tile = overlaid(tile, request.pinned);
      const double cycles = estimated_cycles(tile, request);
      if (best.tile_m && cycles >= least) continue;
      best = tile;
      least = cycles;
    }
  }
  best.tile_k = scaled_block;
  best.warps = warpgroup_warps * (best.tile_m > warpgroup_rows ? 2 : 1);
  return best;
}

}  // namespace

Lowered lower_deepgemm(const Request<GemmProblem>& request) {
  const GemmProblem& problem = request.problem;
  const auto path = fastest_path(problem.dtype, request.hardware);
  if (const auto* refusal = std::get_if<Refusal>(&path)) return *refusal;
  if (problem.dtype != DType::fp8 || problem.scaling != Scaling::block)
    return unsupported("deepgemm multiplies only fp8 with block scales; add --dtype fp8 --scaling block");
  if (!runs_specialised(std::get<MatrixPath>(path), request))
    return unsupported("deepgemm has only warp-specialised kernels, for Hopper and later; use --impl triton");
  if (problem.layout != Layout::nt || has_unaligned_rows(problem))
    return unsupported("deepgemm needs layout nt, and rows that are aligned to 16 bytes; use --impl triton");
  return lower_gemm(producer_kernel("deepgemm", picked_tile(request), false, request), request);
}

ScheduleSpace deepgemm_space(const Request<GemmProblem>& request) { return {{deepgemm_tiles(request.problem)}, true}; }

}  // namespace tilecast
