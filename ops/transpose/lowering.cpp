#include <algorithm>

#include "ops/shared/dimensions.hpp"
#include "ops/shared/own_kernels.hpp"
#include "ops/shared/parts.hpp"
#include "ops/shared/stream.hpp"
#include "ops/transpose/geometry.hpp"
#include "ops/transpose/operator.hpp"

namespace tilecast {
namespace {

/// The sectors that a row of a tile shares with its neighbours, over all of its sectors. The neighbour comes a whole
/// row of tiles later, so L2 completes such a sector from DRAM.
double partial_sector_share(const RowAccess& access) {
  if (access.row_bytes == access.pitch_bytes) return 0;
  return 2.0 * (sector_bytes - alignment(access.pitch_bytes, sector_bytes)) / access.row_bytes;
}

Lowered lower_transpose(std::string_view impl, bool staged, const Request<TransposeProblem>& request) {
  const TransposeProblem& problem = request.problem;
  const DType type = problem.dtype;
  using enum DType;
  if (auto refusal = require_dtype(impl, type, {fp64, fp32, tf32, fp16, bf16, fp8, int8})) return *refusal;
  const TransposeTiling tiling = transpose_tiling(staged, request.pinned);
  if (auto refusal = refusal_for(impl, transpose_objection(type, tiling))) return *refusal;
  const std::string_view family = staged ? "own.transpose" : "own.transpose.naive";
  const Tuning& tuning = request.fitted[family];
  const int bytes = facts(type).bits / 8;
  const Bytes size = 1.0 * checked_product("elements", {problem.rows, problem.cols}) * bytes;
  const Count blocks = ceil_div(problem.rows, tiling.tile_m) * ceil_div(problem.cols, tiling.tile_n);
  const int threads = tiling.warps * warp_threads;
  PricedLaunch launch = memory_bound_launch(
      {threads, transpose_registers(type, tiling), transpose_shared_bytes(type, tiling)}, blocks, tuning);

  const RowAccess reads{std::min<Count>(tiling.tile_n, problem.cols) * bytes, problem.cols * bytes};
  const RowAccess writes{std::min<Count>(tiling.tile_m, problem.rows) * bytes, problem.rows * bytes};
  const double in_dram = dram_cost(reads, tuning) + dram_cost(writes, tuning) - 1 +
                         tuning.split_sector_cost * partial_sector_share(writes);
  // Without a stage in shared memory, each lane's element travels to L2 in a sector of its own.
  const int words = std::max(bytes / register_bytes, 1);
  const double scattered =
      std::min<double>(sector_bytes, writes.pitch_bytes) / bytes * (1 + tuning.narrow_store_cost * (words - 1));
  launch.operands = {{.size = size, .dram_cost = stream_cost(request.hardware, tuning) * in_dram},
                     {.size = size,
                      .written = true,
                      .request_cost = staged ? write_cost(writes, tuning) : scattered * tuning.store_cost}};

  // The loads and stores pass through the same memory as the tile, and get in the way of its reads.
  launch.efficiency.fill_conflicts = 1 + 2 * tuning.operand_read_cost;
  const double elements = 1.0 * tiling.tile_m * tiling.tile_n;
  const Bytes pass = staged ? elements / warp_threads * bank_row_bytes : 0;
  const PricedWork work{
      .fma_ops = issued_ops(tuning.element_ops * elements + tuning.thread_ops * threads, 0, request.hardware),
      .shared_bytes = pass * column_passes(type, tiling),
      .filled_bytes = pass * words,
      .wait = tuning.tile_cycles + tuning.instruction_cycles * tiling.turns()};
  launch.roles = {{.actions = {{.kind = PricedAction::Kind::load, .bytes = {size / blocks}},
                               {.work = work},
                               {.kind = PricedAction::Kind::store, .bytes = {0, size / blocks}}},
                   .warps = tiling.warps}};
  keep_results_in_l2(launch, false, request.hardware, tuning);

  PricedPlan plan{.launches = {std::move(launch)},
                  .family = family,
                  .schedule = {.tile_m = tiling.tile_m, .tile_n = tiling.tile_n, .warps = tiling.warps},
                  .compulsory_read_bytes = size,
                  .compulsory_write_bytes = size,
                  .tile_efficiency = size / bytes / blocks / elements};
  if (staged) plan.schedule.swizzle = tiling.swizzle;
  return with_pinned_registers(std::move(plan), request);
}

}  // namespace

Lowered lower_naive_transpose(const Request<TransposeProblem>& request) {
  return lower_transpose("naive", false, request);
}
Lowered lower_simt_transpose(const Request<TransposeProblem>& request) {
  return lower_transpose("simt", true, request);
}

ScheduleSpace transpose_space(const Request<TransposeProblem>& request) {
  return {{tile_sides(&Schedule::tile_m, 32, 128, request.problem.rows),
           tile_sides(&Schedule::tile_n, 32, 128, request.problem.cols),
           dimension_of(&Schedule::warps, {8, 4, 16, 32, 2, 1})}};
}

}  // namespace tilecast
