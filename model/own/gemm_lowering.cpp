#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "model/own/lowering.hpp"
#include "model/plan/occupancy.hpp"

namespace tilecast {
namespace {

constexpr int bank_row_bytes = 128;  // what shared memory and L1 deliver at once
constexpr int matrix_rows = 8;       // that `ldmatrix` reads together, 16 bytes of each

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
double transposing_fill_passes(const Problem& problem, const GemmTiling& tiling, const Tuning& tuning) {
  const double scattered =
      (a_transposed(problem.layout) ? 0 : tiling.tile_m) + (b_transposed(problem.layout) ? tiling.tile_n : 0);
  return 1 + scattered / (tiling.tile_m + tiling.tile_n) * tuning.transposition_cost * tiling.tile_k / matrix_rows;
}

Lowered lower_tiled(OwnGemm which, std::string_view impl, const Request& request) {
  const GemmTiling tiling = pinned_over(default_gemm_tiling(which, request.problem.dtype), request.pinned);
  if (auto refusal = own_kernel_refusal(impl, gemm_objection(which, request.problem, tiling), request)) return *refusal;
  Plan plan = lower_gemm(own_gemm_kernel(which, tiling, request), request);
  plan.schedule.stages = tiling.stages;
  plan.schedule.swizzle = which == OwnGemm::mma ? std::optional(tiling.swizzle) : std::nullopt;
  return plan;
}

/// The passes through L1 of one load, in which the lanes of a warp read one word from each of `rows` rows. Rows whose
/// words share a bank take turns, and a pass looks up only a few lines.
double l1_passes(int rows, Count pitch_bytes, const Tuning& tuning) {
  const double in_one_bank = 1.0 * rows * alignment(pitch_bytes, bank_row_bytes) / bank_row_bytes;
  const double lines = rows * std::min(1.0 * pitch_bytes / line_bytes, 1.0);
  return std::max({in_one_bank, 1 + (lines - 1) * tuning.l1_line_cost, 1.0});
}

/// Blocks that happen to meet on an SM and read the same slice get it from L1.
void share_through_l1(Launch& launch, const Hardware& hardware) {
  const TileGrid& grid = launch.grid;
  const double wave =
      std::min<double>(grid.tiles(), 1.0 * hardware.sm.count * occupancy(launch.block, hardware).blocks_per_sm);
  const double neighbours = std::max(wave / hardware.sm.count, 1.0);
  const double columns = std::clamp(wave / std::min(grid.band, grid.extent[0]), 1.0, 1.0 * grid.extent[1]);
  for (Operand& operand : launch.operands) {
    const double slices = std::max(operand.axes[0] ? wave / columns : columns, 1.0);
    if (!operand.written) operand.multicast = neighbours / (slices * (1 - std::pow(1 - 1 / slices, neighbours)));
  }
}

}  // namespace

std::optional<Refusal> own_kernel_refusal(std::string_view impl, std::string_view objection, const Request& request) {
  const auto path = fastest_path(request.problem.dtype, request.hardware);
  if (const auto* refusal = std::get_if<Refusal>(&path)) return *refusal;
  if (!request.hardware.shared.async_copy) {
    return unsupported(fmt::format("{} needs Ampere or later, and the {} is older", impl, request.hardware.product));
  }
  if (objection.empty()) return std::nullopt;
  return unsupported(fmt::format("{} cannot run this case: {}", impl, objection));
}

GemmTiling pinned_over(GemmTiling tiling, const Schedule& pinned) {
  return {pinned.tile_m.value_or(tiling.tile_m), pinned.tile_n.value_or(tiling.tile_n),
          pinned.tile_k.value_or(tiling.tile_k), pinned.stages.value_or(tiling.stages),
          pinned.warps.value_or(tiling.warps),   pinned.group_m.value_or(tiling.group_m),
          pinned.splits.value_or(tiling.splits), pinned.swizzle.value_or(tiling.swizzle)};
}

GemmKernel own_gemm_kernel(OwnGemm which, const GemmTiling& tiling, const Request& request) {
  const Problem& problem = request.problem;
  const GemmGeometry block = gemm_geometry(which, problem, tiling);
  const Tuning& tuning = request.fitted[family_of(which, block)];
  const auto reads = [&](int warp_side, int tile_side, bool along_k) {
    const double conflicts = tiling.swizzle ? 1 : bank_conflicts(along_k ? tiling.tile_k : tile_side, problem.dtype);
    const bool word_by_word = problem.dtype == DType::tf32 && !along_k;
    return tiling.warps * warp_side * conflicts * (word_by_word ? tuning.transposition_cost : 1) *
           tuning.operand_read_cost;
  };
  const double slices = 1.0 * tiling.tile_k * whole_bytes(problem.dtype) / sector_bytes;
  const int store_bytes = whole_bytes(tiling.splits > 1 ? DType::fp32 : gemm_output(problem));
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

// A step is one line's worth of k. L1 passes a line on to the block's other warps, much as a stage in shared memory
// would. An operand that does not run along k has a new line for every value, and the thread waits for each in turn.
Lowered lower_naive_gemm(const Request& request) {
  const Problem& problem = request.problem;
  const auto step_k = static_cast<int>(ceil_div(problem.k, ceil_div(problem.k, line_bytes / register_bytes)));
  const GemmTiling tiling = pinned_over(default_gemm_tiling(OwnGemm::naive, problem.dtype), request.pinned);
  if (auto refusal = own_kernel_refusal("naive", gemm_objection(OwnGemm::naive, problem, tiling), request))
    return *refusal;
  const GemmGeometry block = gemm_geometry(OwnGemm::naive, problem, tiling);
  const Tuning& tuning = request.fitted["own.naive"];
  const GemmPitches pitch = pitches(problem);

  // Threads beyond the edge leave at once.
  const double mean_rows = 1.0 * problem.m / ceil_div(problem.m, tiling.tile_m);
  const double mean_columns = 1.0 * problem.n / ceil_div(problem.n, tiling.tile_n);
  const double busy_warps = std::ceil(mean_rows / block.warp_m) * std::ceil(mean_columns / block.warp_n);
  const double a_passes =
      a_transposed(problem.layout) ? 1 : l1_passes(std::min<Count>(block.warp_m, problem.m), pitch.a, tuning);
  const double b_passes =
      b_transposed(problem.layout) ? l1_passes(std::min<Count>(block.warp_n, problem.n), pitch.b, tuning) : 1;
  const GemmKernel kernel{
      .family = "own.naive",
      .tile_m = tiling.tile_m,
      .tile_n = tiling.tile_n,
      .tile_k = step_k,
      .warps = block.threads / warp_threads,
      .group_m = tiling.group_m,
      .path = MatrixPath::fma,
      .operand_reads = busy_warps * (a_passes + b_passes + 2 * (tuning.operand_read_cost - 1)) * bank_row_bytes /
                       element_bytes(problem.dtype),
      .threads = block.threads,
      .registers = allocate_registers(block.register_cap, block.register_cap / 2.0, block.threads, request)};
  Plan plan = lower_gemm(kernel, request);
  // No barrier holds the warps together, so while some wait for their loads the others use L1.
  const int strided_operands = (a_transposed(problem.layout) ? 1 : 0) + (b_transposed(problem.layout) ? 0 : 1);
  // A block too small to fill the SM with warps gets more registers, and so has more loads in flight.
  const double spare =
      std::max(1.0 * request.hardware.sm.max_warps / (request.hardware.sm.max_blocks * kernel.warps), 1.0);
  Efficiency& efficiency = plan.launches.front().efficiency;
  efficiency.round_trips =
      (tuning.round_trips + tuning.strided_round_trips * strided_operands) * step_k / loads_in_a_round / spare;
  efficiency.load_latency = step_k * tuning.copy_round_cycles / spare;
  share_through_l1(plan.launches.front(), request.hardware);
  plan.schedule.tile_k = plan.schedule.stages = 1;
  plan.schedule.swizzle.reset();
  return plan;
}

Lowered lower_simt_gemm(const Request& request) { return lower_tiled(OwnGemm::simt, "simt", request); }
Lowered lower_wmma_gemm(const Request& request) { return lower_tiled(OwnGemm::wmma, "wmma", request); }
Lowered lower_mma_gemm(const Request& request) { return lower_tiled(OwnGemm::mma, "mma", request); }

}  // namespace tilecast
