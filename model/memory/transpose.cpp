#include <algorithm>

#include "model/lowering/parts.hpp"
#include "model/memory/geometry.hpp"
#include "model/memory/lowering.hpp"
#include "model/memory/stream.hpp"

namespace tilecast {
namespace {

constexpr int bank_row_bytes = 128;  // what shared memory delivers in one pass

Lowered lower_transpose(std::string_view impl, bool staged, const Request& request) {
  const Problem& problem = request.problem;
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
  Launch launch = memory_bound_launch(
      {threads, transpose_registers(type, tiling), transpose_shared_bytes(type, tiling)}, blocks, tuning);

  const RowAccess reads{std::min<Count>(tiling.tile_n, problem.cols) * bytes, problem.cols * bytes};
  const RowAccess writes{std::min<Count>(tiling.tile_m, problem.rows) * bytes, problem.rows * bytes};
  // Without a stage in shared memory, each lane's element travels to L2 in a sector of its own.
  const double sectors = staged ? 1 : std::min<double>(sector_bytes, writes.pitch_bytes) / bytes;
  launch.operands = {
      {.size = size,
       .dram_cost = stream_cost(request.hardware, tuning) * (dram_cost(reads, tuning) + dram_cost(writes, tuning) - 1),
       .request_cost = read_cost(reads, tuning)},
      {.size = size,
       .written = true,
       .request_cost = staged ? write_cost(writes, tuning) : sectors * tuning.store_cost}};

  const double elements = 1.0 * tiling.tile_m * tiling.tile_n;
  const double passes = staged ? std::max(bytes / register_bytes, 1) + column_passes(type, tiling) : 0;
  const Work work{.fma_ops = tuning.element_ops * elements + tuning.thread_ops * threads,
                  .shared_bytes = elements / warp_threads * passes * bank_row_bytes * tuning.transposition_cost,
                  .wait = tuning.tile_cycles + tuning.instruction_cycles * tiling.turns()};
  launch.roles = {{.actions = {{.kind = Action::Kind::load, .bytes = {size / blocks}},
                               {.work = work},
                               {.kind = Action::Kind::store, .bytes = {0, size / blocks}}},
                   .warps = tiling.warps}};
  keep_results_in_l2(launch, false, request.hardware, tuning);

  Plan plan{.launches = {std::move(launch)},
            .family = family,
            .schedule = {.tile_m = tiling.tile_m, .tile_n = tiling.tile_n, .warps = tiling.warps},
            .compulsory_read_bytes = size,
            .compulsory_write_bytes = size,
            .tile_efficiency = size / bytes / blocks / elements};
  if (staged) plan.schedule.swizzle = tiling.swizzle;
  return with_pinned_registers(std::move(plan), request);
}

}  // namespace

Lowered lower_naive_transpose(const Request& request) { return lower_transpose("naive", false, request); }
Lowered lower_simt_transpose(const Request& request) { return lower_transpose("simt", true, request); }

}  // namespace tilecast
