#include <algorithm>
#include <cmath>

#include "model/plan/occupancy.hpp"
#include "ops/gemm/own.hpp"

// Our GEMM with a thread for each result, and no shared memory.
namespace tilecast {
namespace {

/// The passes through L1 of one load, in which the lanes of a warp read one word from each of `rows` rows. Rows whose
/// words share a bank take turns, and a pass looks up only a few lines.
double l1_passes(int rows, Count pitch_bytes, const Tuning& tuning) {
  const double in_one_bank = 1.0 * rows * alignment(pitch_bytes, bank_row_bytes) / bank_row_bytes;
  const double lines = rows * std::min(1.0 * pitch_bytes / line_bytes, 1.0);
  return std::max({in_one_bank, 1 + (lines - 1) * tuning.l1_line_cost, 1.0});
}

/// Blocks that happen to meet on an SM and read the same slice get it from L1.
void share_through_l1(PricedLaunch& launch, const Hardware& hardware) {
  const TileGrid& grid = launch.grid;
  const double wave =
      std::min<double>(grid.tiles(), 1.0 * hardware.sm.count * occupancy(launch.block, hardware).blocks_per_sm);
  const double neighbours = std::max(wave / hardware.sm.count, 1.0);
  const double columns = std::clamp(wave / std::min(grid.raster_group, grid.extent[0]), 1.0, 1.0 * grid.extent[1]);
  for (PricedOperand& operand : launch.operands) {
    const double slices = std::max(operand.axes[0] ? wave / columns : columns, 1.0);
    if (!operand.written) operand.multicast = neighbours / (slices * (1 - std::pow(1 - 1 / slices, neighbours)));
  }
}

}  // namespace

// A step is one line's worth of k. L1 passes a line on to the block's other warps, much as a stage in shared memory
// would. An operand that does not run along k has a new line for every value, and the thread waits for each in turn.
Lowered lower_naive_gemm(const Request<GemmProblem>& request) {
  const GemmProblem& problem = request.problem;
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
  PricedPlan plan = lower_gemm(kernel, request);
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

ScheduleSpace naive_gemm_space(const Request<GemmProblem>& request) {
  const GemmProblem& problem = request.problem;
  return {{tile_sides(&Schedule::tile_m, 1, 1024, problem.m), tile_sides(&Schedule::tile_n, 1, 1024, problem.n),
           block_orders(problem)}};
}

}  // namespace tilecast
