#include <algorithm>
#include <cmath>
#include <utility>

#include "ops/gemm/epilogue.hpp"
#include "ops/gemm/own.hpp"
#include "ops/gemm/wgmma_geometry.hpp"
#include "ops/gemm/wgmma_loads.hpp"
#include "ops/shared/own_kernels.hpp"

namespace tilecast {
namespace {

enum WgmmaBuffer { stage_buffer, patch_buffer };

constexpr int instruction_depth_bytes = 32;
constexpr int patches = 2;                  // of each warp, so that many chunks can be on their way out
constexpr int traded_register_limit = 232;  // of a consumer, once the producers have given theirs up

std::string_view family_of(const WgmmaGemmTiling& tiling) {
  if (tiling.tma) return tiling.specialize ? "own.wgmma" : "own.wgmma.unspecialised";
  return tiling.specialize ? "own.wgmma.threads" : "own.wgmma.threads.unspecialised";
}

Registers registers_of(const WgmmaGemmTiling& tiling, const WgmmaGemmGeometry& block,
                       const Request<GemmProblem>& request) {
  const double cap = block.register_cap;
  if (block.trades_registers)
    return allocate_registers(cap, cap * block.data_registers / traded_register_limit, block.threads, request);
  const double wanted = std::min(block.data_registers + request.fitted[family_of(tiling)].registers_base, cap);
  return allocate_registers(wanted, block.data_registers, block.threads, request);
}

GemmKernel kernel_of(const WgmmaGemmTiling& tiling, const WgmmaGemmGeometry& block,
                     const Request<GemmProblem>& request) {
  const int slabs = tiling.tile_m / wgmma_slab_rows;
  return {.family = family_of(tiling),
          .tile_m = tiling.tile_m,
          .tile_n = tiling.tile_n,
          .tile_k = tiling.tile_k,
          .slots = tiling.stages - 1,  // a stage is freed only once the next has been taken
          .warps = tiling.warps,
          .group_m = static_cast<int>(std::min<Count>(round_up(tiling.group_m, tiling.cluster.m), max_dimension / 2)),
          .cluster = tiling.cluster,
          .path = MatrixPath::async_mma,
          .copy = CopyPath::bulk,
          .persistent = tiling.persistent,
          .operand_reads = 1.0 * slabs * (wgmma_slab_rows + tiling.tile_n),
          .threads = block.threads,
          .shared_bytes = block.shared_bytes,
          .registers = registers_of(tiling, block, request)};
}

/// What the consumers do in a step, for which `filled` bytes arrive in `lines` lines.
PricedWork step_work(const WgmmaGemmTiling& tiling, const GemmKernel& kernel, Bytes filled, double lines,
                     const Request<GemmProblem>& request) {
  const GemmProblem& problem = request.problem;
  const Hardware& hardware = request.hardware;
  const Tuning& tuning = request.fitted[kernel.family];
  const double outputs = 1.0 * tiling.tile_m * tiling.tile_n;
  const double depth_bytes = tiling.tile_k * element_bytes(problem.dtype);
  const Bytes stage = stage_bytes(tiling.tile_m, tiling.tile_n, tiling.tile_k, problem.dtype);
  PricedWork work{
      .matrix_flops = 2 * outputs * tiling.tile_k,
      .fma_ops = tiling.tma ? 0 : tuning.copy_ops * stage / widest_access_bytes,
      .shared_bytes = kernel.operand_reads * depth_bytes + spill_bytes(kernel.registers, kernel.threads, tuning),
      .filled_bytes = filled,
      .wait = tuning.step_cycles};

  // Barriers, instructions and requests are issued while the units work, and show only where they take longer.
  const double instructions = depth_bytes / instruction_depth_bytes * tiling.tile_m / wgmma_slab_rows;
  const int boxes = (a_transposed(problem.layout) ? tiling.tile_m / wgmma_slab_rows : 1) +
                    (b_transposed(problem.layout) ? 1 : tiling.tile_n / wgmma_slab_rows);
  const Cycles one_by_one = tuning.least_step_cycles + tuning.instruction_cycles * instructions +
                            (tiling.tma ? tuning.copy_round_cycles * boxes * depth_bytes / wgmma_layer_bytes : 0);
  const Cycles issuing = std::max(one_by_one, tuning.copy_issue_cycles * lines);
  const Cycles busy = std::max(work.matrix_flops / hardware.tensor.flops_per_clock[problem.dtype],
                               (work.shared_bytes + tuning.fill_conflicts * filled) / hardware.shared.bytes_per_clock);
  work.wait += std::max(issuing - busy, 0.0);

  if (problem.dtype == DType::fp8) {
    // The tensor cores wait while accumulators are set aside, unless a second group keeps them busy for half of that
    // time.
    const double runs = std::max(1.0 * problem.k / wgmma_fp8_run, 0.5);
    const double ops = tuning.rescale_ops * outputs * runs / ceil_div(problem.k, tiling.tile_k);
    work.wait += 2 * ops / hardware.sm.fp32_flops_per_clock * warpgroup_warps / tiling.warps;
  }
  return work;
}

/// The loads, the consumers and the stores. `load` and `store` move a step's operands and a tile's results.
std::vector<PricedRole> roles_of(const WgmmaGemmTiling& tiling, const WgmmaGemmGeometry& block, const PricedWork& step,
                                 PricedAction load, PricedAction store, const Tuning& tuning) {
  const double outputs = 1.0 * tiling.tile_m * tiling.tile_n;
  const double result_ops = tuning.epilogue_ops + (block.late_stores ? 0 : tuning.convert_ops);
  PricedRole consumers{{{.phase = Phase::prologue, .work = {.wait = tuning.tile_cycles}},
                        {.work = step.times(1 - tuning.early_copy_share), .takes = stage_buffer},
                        {.work = step.times(tuning.early_copy_share)},
                        {.phase = Phase::epilogue, .work = {.fma_ops = result_ops * outputs}}},
                       tiling.warps};
  load.fills = stage_buffer;
  store.takes = no_buffer;
  // Unless the results can wait in registers, the consumers stay until the last of them are in shared memory.
  if (!block.late_stores && block.chunks > patches) {
    const double unawaited = 1.0 * patches / block.chunks;
    PricedAction& awaited = consumers.actions.emplace_back(store);
    for (Bytes& bytes : awaited.bytes) bytes *= 1 - unawaited;
    for (Bytes& bytes : store.bytes) bytes *= unawaited;
  }
  consumers.actions.back().fills = patch_buffer;
  const Cycles each_chunk = tuning.chunk_cycles * (block.chunk_bytes < line_bytes ? 1 + tuning.narrow_store_cost : 1);
  const Cycles staging = tuning.epilogue_cycles + (block.late_stores ? each_chunk * block.chunks : 0);
  const PricedAction stage{.phase = Phase::epilogue, .work = {.wait = staging}, .takes = patch_buffer, .holds = true};
  store.frees = patch_buffer;
  return {{{load}}, std::move(consumers), {{stage, store}}};
}

/// Makes a plain GEMM's launch the kernel's own.
void describe_pipeline(const WgmmaGemmTiling& tiling, const GemmKernel& kernel, const Request<GemmProblem>& request,
                       PricedLaunch& launch) {
  const Tuning& tuning = request.fitted[kernel.family];
  const auto [a, b] = wgmma_gemm_fetches(tiling, launch.grid, tuning, request);
  launch.operands[0].request_cost = a.request_cost;
  launch.operands[1].request_cost = b.request_cost;
  launch.efficiency.neighbour_merge = 0;  // it is in those costs
  // With few stages a block's loads come one by one, and meet those of others less often.
  launch.efficiency.link_contention *= 1 - std::exp2(-kernel.slots);
  const double straddled = 1 - 1.0 * alignment(pitches(request.problem).c, line_bytes) / line_bytes;
  const double busy_share = std::min(1.0 * launch.grid.tiles() / request.hardware.sm.count, 1.0);
  launch.operands[2].request_cost *= 1 + tuning.split_line_cost * straddled * busy_share;
  if (launch.cluster_blocks > 1) launch.startup_us += tuning.cluster_startup_us;

  const WgmmaGemmGeometry block = wgmma_gemm_geometry(request.problem, tiling);
  const PricedAction load = launch.roles.front().actions.back();
  const PricedWork step = step_work(tiling, kernel, load.bytes[0] + load.bytes[1], a.lines + b.lines, request);
  launch.roles = roles_of(tiling, block, step, load, launch.roles.back().actions.back(), tuning);
  const bool one_tile_each = !tiling.persistent || launch.grid.tiles() <= request.hardware.sm.count;
  launch.stages = {one_tile_each && launch.grid.steps <= tiling.stages ? tiling.stages : kernel.slots,
                   block.chunks <= patches ? 2 : 1};  // the patches can hold a whole small tile
  if (tiling.persistent) return;
  // Every block sets up its barriers before it loads, and not only those of the first wave.
  const Cycles setting_up = std::exchange(launch.startup_us, 0) * request.hardware.clock.tensor_peak_mhz;
  std::vector<PricedAction>& loads = launch.roles.front().actions;
  loads.insert(loads.begin(), {.phase = Phase::prologue, .work = {.wait = setting_up}});
}

Lowered lower_with(const Schedule& schedule, const Request<GemmProblem>& request) {
  const WgmmaGemmTiling tiling =
      complete_wgmma_gemm_tiling(request.problem, schedule, request.hardware.shared.max_block_bytes);
  if (const auto objection = wgmma_gemm_objection(request.problem, tiling); !objection.empty())
    return *own_kernel_refusal("wgmma", objection, request);
  const GemmKernel kernel = kernel_of(tiling, wgmma_gemm_geometry(request.problem, tiling), request);
  GemmProblem plain = request.problem;
  plain.chain.clear();  // it goes into the roles that replace the usual ones
  PricedPlan plan = lower_gemm(kernel, {plain, request.pinned, request.hardware, request.fitted});
  describe_pipeline(tiling, kernel, request, plan.launches.front());
  if (!request.problem.chain.empty()) fuse_epilogue(request, plan);
  plan.schedule.stages = tiling.stages;
  plan.schedule.warps = tiling.warps;
  plan.schedule.group_m = tiling.group_m;
  plan.schedule.specialize = tiling.specialize;
  plan.schedule.tma = tiling.tma;
  return plan;
}

constexpr int widest_wgmma_tile = 256;
Dimension tile_widths(const GemmProblem& problem) {
  const int unit = b_transposed(problem.layout) ? 32 : 64;
  Dimension dimension;
  for (int width = widest_wgmma_tile; width > 0; width -= unit) dimension.choices.push_back({.tile_n = width});
  dimension.is_pointless = [unit, n = problem.n](const Schedule& schedule) {
    return ceil_div(n, *schedule.tile_n) == ceil_div(n, std::max(*schedule.tile_n - unit, 1)) &&
           *schedule.tile_n > unit;
  };
  dimension.why_pointless = "have as many tiles as a narrower tile gives";
  return dimension;
}

/// Larger clusters leave SMs unused.
Dimension cluster_pairs(const GemmProblem& problem) {
  Dimension dimension;
  for (const Cluster cluster : {Cluster{1, 1}, {2, 1}, {1, 2}}) dimension.choices.push_back({.cluster = cluster});
  dimension.is_pointless = [m = problem.m, n = problem.n](const Schedule& schedule) {
    return schedule.cluster->m > ceil_div(m, *schedule.tile_m) || schedule.cluster->n > ceil_div(n, *schedule.tile_n);
  };
  dimension.why_pointless = "have a cluster that is larger than their grid";
  return dimension;
}

}  // namespace

Lowered lower_wgmma_gemm(const Request<GemmProblem>& request) {
  if (auto refusal = require_wgmma(request.hardware)) return *refusal;
  if (auto refusal = own_kernel_refusal("wgmma", wgmma_gemm_problem_objection(request.problem), request))
    return *refusal;
  const Schedule& pinned = request.pinned;
  if (pinned.tile_m && pinned.tile_n && pinned.cluster && pinned.group_m) return lower_with(pinned, request);
  return fastest_in(wgmma_gemm_space(request), request,
                    [&](const Schedule& schedule) { return lower_with(schedule, request); });
}

// Stages and warps follow from the tile, and the switches stay on: none of them gains by being off.
ScheduleSpace wgmma_gemm_space(const Request<GemmProblem>& request) {
  const GemmProblem& problem = request.problem;
  return {{tile_sides(&Schedule::tile_m, wgmma_slab_rows, 256, problem.m), tile_widths(problem), cluster_pairs(problem),
           block_orders(problem)}};
}

}  // namespace tilecast
