#pragma once

#include "model/plan/schedule.hpp"
#include "ops/gemm/epilogue_rules.hpp"
#include "ops/gemm/problem.hpp"
#include "ops/shared/facts.hpp"

namespace tilecast {

/// How the kernel that adds up the splits waits for each four of them.
enum class Summing {
  in_whole_rounds,   ///< once, as the libraries' do
  in_few_registers,  ///< six times, as ours does
};

/// A pooled GEMM has the rows of each window next to one another.
constexpr int rows_for_a_result(const Chain& chain) { return has_pool(chain) ? pool_window : 1; }

/// A chain's operations on so many sums. What follows a pooling sees only the values that it keeps.
Work epilogue_work(const Chain& chain, double sums);

/// What the plans of all tiled GEMMs share: the arrays, the grid, and where a tile's boxes lie.
/// x runs along m, y along n, z over the splits of k and w over the batch.
struct GemmFrame {
  const GemmProblem& problem;
  int tile_m = 0;
  int tile_n = 0;
  int tile_k = 0;
  Count group_m = 1;
  int splits = 1;
  Cluster cluster;
  bool rasters_along_n = false;  ///< x and y change places
  Count depth = problem.k;       ///< with any zeros that fill up the steps

  Count steps() const { return ceil_div(ceil_div(depth, tile_k), splits); }
  Side down() const { return tiled(tile_m, rasters_along_n ? Affine::y : Affine::x); }
  Side across() const { return tiled(tile_n, rasters_along_n ? Affine::x : Affine::y); }
  DType stored_type() const { return splits > 1 ? DType::fp32 : output_type(problem); }
  double tile_efficiency() const;

  /// With the arrays, and one launch that has its grid.
  Plan plan(std::string name) const;

  /// A step's tile of A or of B.
  Access a(AccessInstruction instruction, int width_bytes = 16) const;
  Access b(AccessInstruction instruction, int width_bytes = 16) const;

  /// Narrow weights are packed ahead of time, with so many columns interleaved that a step reads whole lines.
  void pack_weights(Access& load, Plan& plan) const;

  /// Adds a step's loads of the scales and indices that go with A and B, if there are any, and their arrays.
  void add_side_loads(std::vector<Access>& loads, Plan& plan) const;

  /// The tile of results, or of a split's partial sums.
  Access c() const;

  /// Applies the scales of whole rows and columns, if there are any, to each thread's accumulators.
  void add_result_scales(double accumulators, Plan& plan, std::vector<Action>& epilogue) const;

  /// The epilogue's chain on each thread's accumulators. Each thread loads the bias of its own `columns`.
  void add_chain(double accumulators, double columns, int warps, std::vector<Action>& epilogue) const;

  void add_reduction(Summing summing, const InstructionCounts& counts, Plan& plan) const;

  /// The tile, the order and the splits.
  Schedule schedule() const {
    return {.tile_m = tile_m,
            .tile_n = tile_n,
            .tile_k = tile_k,
            .group_m = rasters_along_n ? std::nullopt : std::optional(static_cast<int>(group_m)),
            .cluster = cluster,
            .splits = splits,
            .persistent = false,
            .specialize = false};
  }
};

struct SplitSum {
  int splits = 1;
  Summing summing = Summing::in_few_registers;
};

/// Adds the launch of our kernel that sums fp32 partial results over the splits, and applies a chain.
void add_split_reduction(const std::string& partials, const std::string& results, SplitSum sum, const Chain& chain,
                         const InstructionCounts& counts, Plan& plan);

}  // namespace tilecast
