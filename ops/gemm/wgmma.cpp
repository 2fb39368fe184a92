#include <algorithm>
#include <utility>

#include "ops/gemm/own.hpp"
#include "ops/gemm/wgmma_geometry.hpp"
#include "ops/shared/own_kernels.hpp"

// Our GEMM with `wgmma` and TMA.
namespace tilecast {
namespace {

constexpr int traded_register_limit = 232;  // of a consumer, once the producers have given theirs up

GemmFrame wgmma_frame(const GemmProblem& problem, const WgmmaGemmTiling& tiling) {
  return {problem, tiling.tile_m, tiling.tile_n, tiling.tile_k, round_up(tiling.group_m, tiling.cluster.m),
          1,       tiling.cluster};
}

/// What the assembler makes do with. TMA keeps the addresses out of the threads' registers.
int used_registers(const WgmmaGemmTiling& tiling, const WgmmaGemmGeometry& block) {
  constexpr int spare = 16;             // hand-set
  constexpr int spare_with_loads = 24;  // hand-set
  if (block.trades_registers || !tiling.tma) return block.register_cap;
  return std::min(block.register_cap, block.data_registers + (tiling.specialize ? spare : spare_with_loads));
}

Plan wgmma_plan(const GemmProblem& problem, const WgmmaGemmTiling& tiling, const InstructionCounts& counts) {
  const CompiledCode& code = counts["gemm_wgmma"];
  const WgmmaGemmGeometry block = wgmma_gemm_geometry(problem, tiling);
  const GemmFrame frame = wgmma_frame(problem, tiling);
  Plan plan = frame.plan("gemm_wgmma");
  Launch& launch = plan.launches.front();
  launch.grid.persistent = tiling.persistent;
  launch.threads = block.threads;
  launch.registers = used_registers(tiling, block);
  launch.shared_bytes = block.shared_bytes;
  const int bytes = whole_bytes(problem.dtype);
  const int loading_warps = !tiling.specialize ? tiling.warps : tiling.tma ? 1 : wgmma_producer_warps;
  const AccessInstruction instruction = tiling.tma ? AccessInstruction::tma : AccessInstruction::cp_async;
  Action load{.loads = {frame.a(instruction), frame.b(instruction)}, .fills = "stages"};
  if (tiling.tma) {
    for (Access& access : load.loads) access.clipped = true;
    load.work = code("request", 1.0 / loading_warps);
  } else {
    load.work = code("copy", 1.0 * block.stage_bytes / 16 / (loading_warps * warp_threads)) + code("copies");
    load.work = load.work + shared_accesses(1, warp_threads);  // the lanes arrive at the stage's barrier one by one
  }

  const double instructions = 1.0 * tiling.tile_m / (16 * tiling.warps) * tiling.tile_k * bytes / sector_bytes;
  Role consumers{.name = "consumers", .warps = tiling.warps};
  consumers.prologue = {{.work = code("tile")}};
  consumers.loop = {{.takes = "stages",
                     .work = code("step") + code("wgmma", instructions) +
                             Work{.matrix = MatrixWork{.instruction = MatrixInstruction::wgmma,
                                                       .dtype = std::string(name(problem.dtype)),
                                                       .shape = {wgmma_slab_rows, tiling.tile_n, sector_bytes / bytes},
                                                       .count = instructions,
                                                       .waits = 0}}}};
  launch.buffers = {{"stages", tiling.specialize ? tiling.stages : std::max(tiling.stages - 1, 1)}};
  if (tiling.specialize) {
    launch.roles.push_back({.name = "producer",
                            .warps = loading_warps,
                            .prologue = {{.work = code("producer")}},
                            .loop = {std::move(load)}});
  } else {
    Action& step = consumers.loop.front();
    // A refill waits until every warp has freed the stage.
    step = {"stages", std::move(load.loads), step.work + load.work + Work{.barriers = 1}, {}, "stages"};
  }
  if (problem.dtype == DType::fp8) {
    const double runs = std::max(1.0 * problem.k / wgmma_fp8_run, 0.5);
    consumers.epilogue.push_back({.work = code("set_aside", runs * block.accumulators)});
  }
  frame.add_chain(block.accumulators, tiling.tile_n / 4.0, tiling.warps, consumers.epilogue);

  const int out_bytes = whole_bytes(output_type(problem));
  const double words = 1.0 * block.accumulators * out_bytes / 4;
  Access result = frame.c();
  Work staging = code("result", block.accumulators) + code("chunk", block.chunks) +
                 (out_bytes == 2 ? shared_accesses(words / 4, 4) : shared_accesses(words / 2, 2));
  if (tiling.tma) {
    result.instruction = AccessInstruction::tma;
    result.request = {wgmma_chunk_rows, block.chunk_bytes / out_bytes};
  } else {
    result.request = {4 * line_bytes / block.chunk_bytes, block.chunk_bytes / out_bytes};
    staging = staging + shared_accesses(words / 4, 4);
  }
  Action& store = consumers.epilogue.emplace_back(Action{.work = staging, .stores = {std::move(result)}});
  // Results leave during the next tile if they can wait in registers, or all fit the two patches of each warp.
  if (block.late_stores || (tiling.tma && block.chunks <= 2)) {
    store.fills = "results";
    launch.buffers.push_back({"results", 1});
  }
  launch.roles.push_back(std::move(consumers));
  return plan;
}

Lowered lower_with(const Schedule& schedule, const Request<GemmProblem>& request) {
  const GemmProblem& problem = request.problem;
  const WgmmaGemmTiling tiling = complete_wgmma_gemm_tiling(problem, schedule, request.hardware.shared.max_block_bytes);
  if (const auto objection = wgmma_gemm_objection(problem, tiling); !objection.empty())
    return *own_kernel_refusal("wgmma", objection, request);
  const WgmmaGemmGeometry block = wgmma_gemm_geometry(problem, tiling);
  const double traded = block.trades_registers ? 1.0 * block.register_cap / traded_register_limit : 1;
  const Schedule used{.tile_m = tiling.tile_m,
                      .tile_n = tiling.tile_n,
                      .tile_k = tiling.tile_k,
                      .stages = tiling.stages,
                      .warps = tiling.warps,
                      .group_m = tiling.group_m,
                      .cluster = tiling.cluster,
                      .splits = 1,
                      .persistent = tiling.persistent,
                      .specialize = tiling.specialize,
                      .swizzle = true,
                      .tma = tiling.tma};
  return priced(wgmma_plan(problem, tiling, request.fitted.counted),
                {used, wgmma_frame(problem, tiling).tile_efficiency(), 0, traded * block.data_registers}, request);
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
