#include <algorithm>

#include "model/gemm/epilogue.hpp"
#include "model/own/lowering.hpp"
#include "model/own/wgmma_gemm.hpp"
#include "model/own/wgmma_gemm_geometry.hpp"

namespace tilecast {
namespace {

enum BufferIndex { operand_buffer, result_buffer };

constexpr int instruction_depth_bytes = 32;
constexpr int patches = 2;                  // of each warp, so that many chunks can be on their way out
constexpr int traded_register_limit = 232;  // of a consumer, once the producers have given theirs up

std::string_view family_of(const WgmmaGemmTiling& tiling) {
  if (tiling.tma) return tiling.specialize ? "own.wgmma" : "own.wgmma.unspecialised";
  return tiling.specialize ? "own.wgmma.threads" : "own.wgmma.threads.unspecialised";
}

GemmKernel kernel_of(const WgmmaGemmTiling& tiling, const WgmmaGemmGeometry& block, const Request& request) {
  const int slabs = tiling.tile_m / wgmma_slab_rows;
  const double used_share = 1.0 * block.sums / (block.threads > 256 ? traded_register_limit : block.register_cap);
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
          .registers = allocate_registers(block.register_cap, used_share * block.register_cap, block.threads, request)};
}

/// What the consumers do in a step.
Work step_work(const WgmmaGemmTiling& tiling, const GemmKernel& kernel, const Request& request) {
  const Problem& problem = request.problem;
  const Tuning& tuning = request.fitted[kernel.family];
  const double outputs = 1.0 * tiling.tile_m * tiling.tile_n;
  const double depth_bytes = tiling.tile_k * element_bytes(problem.dtype);
  const Bytes stage = stage_bytes(tiling.tile_m, tiling.tile_n, tiling.tile_k, problem.dtype);
  const double instructions = depth_bytes / instruction_depth_bytes * tiling.tile_m / (tiling.warps * wgmma_chunk_rows);
  Work work{.matrix_flops = 2 * outputs * tiling.tile_k,
            .fma_ops = tiling.tma ? 0 : tuning.copy_ops * stage / widest_access_bytes,
            .shared_bytes = kernel.operand_reads * depth_bytes + spill_bytes(kernel.registers, kernel.threads, tuning),
            .filled_bytes = stage,
            .wait = tuning.step_cycles + tuning.instruction_cycles * instructions};
  if (problem.dtype == DType::fp8 && problem.k > wgmma_fp8_run / 2)
    work.fma_ops += tuning.rescale_ops * outputs * tiling.tile_k / wgmma_fp8_run;
  return work;
}

/// The loads, the consumers and the stores. `load` and `store` move a step's operands and a tile's results.
std::vector<Role> roles_of(const WgmmaGemmTiling& tiling, const GemmKernel& kernel, Action load, Action store,
                           const Request& request) {
  const Tuning& tuning = request.fitted[kernel.family];
  const WgmmaGemmGeometry block = wgmma_gemm_geometry(request.problem, tiling);
  const double outputs = 1.0 * tiling.tile_m * tiling.tile_n;
  const Work step = step_work(tiling, kernel, request);
  Role consumers{
      {{.phase = Phase::prologue, .work = {.wait = tuning.tile_cycles}},
       {.work = step.times(1 - tuning.early_copy_share), .takes = operand_buffer},
       {.work = step.times(tuning.early_copy_share)},
       {.phase = Phase::epilogue, .work = {.fma_ops = tuning.epilogue_ops * outputs, .wait = tuning.epilogue_cycles}}},
      tiling.warps};
  load.fills = operand_buffer;
  store.takes = no_buffer;
  // Unless the results can wait in registers, the consumers stay until the last of them are in shared memory.
  const double chunks =
      outputs * element_bytes(gemm_output(request.problem)) / (tiling.warps * wgmma_chunk_rows * block.chunk_bytes);
  if (!block.late_stores && chunks > patches) {
    Action& awaited = consumers.actions.emplace_back(store);
    for (Bytes& bytes : awaited.bytes) bytes *= 1 - patches / chunks;
    for (Bytes& bytes : store.bytes) bytes *= patches / chunks;
  }
  consumers.actions.back().fills = store.takes = result_buffer;
  return {{{load}}, std::move(consumers), {{store}}};
}

Lowered lower_with(const Schedule& schedule, const Request& request) {
  const WgmmaGemmTiling tiling =
      complete_wgmma_gemm_tiling(request.problem, schedule, request.hardware.shared.max_block_bytes);
  if (const auto objection = wgmma_gemm_objection(request.problem, tiling); !objection.empty())
    return *own_kernel_refusal("wgmma", objection, request);
  const GemmKernel kernel = kernel_of(tiling, wgmma_gemm_geometry(request.problem, tiling), request);
  Problem plain = request.problem;
  plain.chain.clear();  // it goes into the roles that replace the usual ones
  Plan plan = lower_gemm(kernel, {plain, request.pinned, request.hardware, request.fitted});
  Launch& launch = plan.launches.front();
  launch.roles =
      roles_of(tiling, kernel, launch.roles.front().actions.back(), launch.roles.back().actions.back(), request);
  launch.stages = {kernel.slots, 1};
  if (!request.problem.chain.empty()) fuse_epilogue(request.problem, request.fitted[kernel.family], plan);
  plan.schedule.stages = tiling.stages;
  plan.schedule.warps = tiling.warps;
  plan.schedule.group_m = tiling.group_m;
  plan.schedule.specialize = tiling.specialize;
  plan.schedule.tma = tiling.tma;
  return plan;
}

}  // namespace

Lowered lower_wgmma_gemm(const Request& request) {
  if (auto refusal = require_wgmma(request.hardware)) return *refusal;
  if (auto refusal = own_kernel_refusal("wgmma", wgmma_gemm_problem_objection(request.problem), request))
    return *refusal;
  const Schedule& pinned = request.pinned;
  if (pinned.tile_m && pinned.tile_n && pinned.cluster && pinned.group_m) return lower_with(pinned, request);
  return fastest_in(wgmma_gemm_space(request), request, lower_with);
}

}  // namespace tilecast
