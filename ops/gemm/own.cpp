
#include <algorithm>
#include <cmath>

#include "ops/gemm/own.hpp"

namespace tilecast {
namespace {

constexpr int matrix_rows = 8;  // that `ldmatrix` reads together, 16 bytes of each

std::string_view family_of(OwnGemm which, const GemmGeometry& block) {
  if (which == OwnGemm::simt) return "own.simt";
  if (which == OwnGemm::wmma) return block.copy_bytes < register_bytes ? "own.wmma.registers" : "own.wmma";
  return block.copy_bytes < register_bytes ? "own.mma.registers" : "own.mma";
}

/// How many times over an unswizzled operand is read, because the rows of a matrix start in the same banks.
double bank_conflicts(int row_elements, DType type) {
  return std::clamp(element_bytes(type) * row_elements * matrix_rows / bank_row_bytes, 1.0, 1.0 * matrix_rows);
}

/// `simt` stores k-major tiles. An operand that runs along k is scattered into them, and the deeper the tile, the more
/// of a warp's words meet in a bank.
double transposing_fill_passes(const GemmProblem& problem, const GemmTiling& tiling, const Tuning& tuning) {
  const double scattered =
      (a_transposed(problem.layout) ? 0 : tiling.tile_m) + (b_transposed(problem.layout) ? tiling.tile_n : 0);
  return 1 + scattered / (tiling.tile_m + tiling.tile_n) * tuning.transposition_cost * tiling.tile_k / matrix_rows;
}

}  // namespace

GemmTiling pinned_over(GemmTiling tiling, const Schedule& pinned) {
  return {pinned.tile_m.value_or(tiling.tile_m), pinned.tile_n.value_or(tiling.tile_n),
          pinned.tile_k.value_or(tiling.tile_k), pinned.stages.value_or(tiling.stages),
          pinned.warps.value_or(tiling.warps),   pinned.group_m.value_or(tiling.group_m),
          pinned.splits.value_or(tiling.splits), pinned.swizzle.value_or(tiling.swizzle)};
}

GemmKernel own_gemm_kernel(OwnGemm which, const GemmTiling& tiling, const Request<GemmProblem>& request) {
  const GemmProblem& problem = request.problem;
  const GemmGeometry block = gemm_geometry(which, problem, tiling);
  const Tuning& tuning = request.fitted[family_of(which, block)];
  const auto reads = [&](int warp_side, int tile_side, bool along_k) {
    const double conflicts = tiling.swizzle ? 1 : bank_conflicts(along_k ? tiling.tile_k : tile_side, problem.dtype);
    const bool word_by_word = problem.dtype == DType::tf32 && !along_k;
    return tiling.warps * warp_side * conflicts * (word_by_word ? tuning.transposition_cost : 1) *
           tuning.operand_read_cost;
  };
  const double slices = 1.0 * tiling.tile_k * whole_bytes(problem.dtype) / sector_bytes;
  const int store_bytes = whole_bytes(tiling.splits > 1 ? DType::fp32 : output_type(problem));
  return {
      .family = family_of(which, block),
      .tile_m = tiling.tile_m,
      .tile_n = tiling.tile_n,
      .tile_k = tiling.tile_k,
      .slots = tiling.stages - 1,  // the last is in use, and its successor is asked for as the step begins
      .warps = tiling.warps,
      .group_m = tiling.group_m,
      .splits = tiling.splits,
      .path = which == OwnGemm::simt ? MatrixPath::fma : MatrixPath::mma,
      .copy = block.copy_bytes < register_bytes ? CopyPath::registers : CopyPath::threads,
      .vector_bytes = block.copy_bytes,
      .store_vector_bytes = problem.n % 4 == 0 ? widest_access_bytes : store_bytes,
      .operand_reads = reads(block.warp_m, tiling.tile_m, !a_transposed(problem.layout)) +
                       reads(block.warp_n, tiling.tile_n, b_transposed(problem.layout)),
      .early_copy_scale = which == OwnGemm::mma ? 2 / slices : 1,  // its last copies go out just before the last slice
      .fill_passes = which == OwnGemm::simt ? transposing_fill_passes(problem, tiling, tuning) : 1,
      .instructions = slices,
      .threads = block.threads,
      .shared_bytes = block.shared_bytes,
      .registers = allocate_registers(block.register_cap, gemm_data_registers(which, block.warp_m, block.warp_n),
                                      block.threads, request)};
}

Lowered lower_tiled(OwnGemm which, std::string_view impl, const Request<GemmProblem>& request) {
  const GemmTiling tiling = pinned_over(default_gemm_tiling(which, request.problem.dtype), request.pinned);
  if (auto refusal = own_kernel_refusal(impl, gemm_objection(which, request.problem, tiling), request)) return *refusal;
  PricedPlan plan = lower_gemm(own_gemm_kernel(which, tiling, request), request);
  plan.schedule.stages = tiling.stages;
  plan.schedule.swizzle = which == OwnGemm::mma ? std::optional(tiling.swizzle) : std::nullopt;
  return plan;
}

ScheduleSpace tiled_gemm_space(const GemmProblem& problem, Dimension depths) {
  return {{tile_sides(&Schedule::tile_m, 16, 256, problem.m), tile_sides(&Schedule::tile_n, 16, 256, problem.n),
           std::move(depths), pipeline_depths(2, 8, loop_of(problem)), dimension_of(&Schedule::warps, {4, 8, 2, 1}),
           block_orders(problem)}};
}

}  // namespace tilecast
