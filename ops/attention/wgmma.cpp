#include <algorithm>
#include <utility>

#include "ops/attention/lowering.hpp"
#include "ops/attention/wgmma_geometry.hpp"
#include "ops/shared/own_kernels.hpp"

// The shared lowering takes a cluster's rows as one tile, which gives the keys that it visits and the bytes that it
// moves. This file deals those tiles out to blocks, and gives the blocks their roles.
namespace tilecast {
namespace {

struct Shape {
  WgmmaAttentionTiling tiling;
  WgmmaAttentionGeometry block;
  std::string_view family;

  int span_rows() const { return tiling.tile_m * tiling.cluster.m; }

  /// Such groups get in each other's way only in the softmax.
  bool ping_pong() const { return tiling.specialize && block.groups > 1; }
};

std::string_view family_of(const WgmmaAttentionTiling& tiling) {
  if (!tiling.specialize) return "own.hopper_attention.unspecialised";
  return tiling.tile_m > attention_group_rows ? "own.hopper_attention" : "own.hopper_attention.one_group";
}

AttentionKernel span_kernel(const Shape& shape, const Request<AttentionProblem>& request) {
  const auto& [tiling, block, family] = shape;
  const double used_share = 1.0 * block.data_registers / block.group_registers;
  return {.family = family,
          .tile_m = shape.span_rows(),
          .tile_n = tiling.tile_n,
          .head_dim = static_cast<int>(request.problem.head_dim),
          .slots = tiling.stages,
          .path = MatrixPath::async_mma,
          .producer = tiling.specialize,
          .persistent = tiling.persistent,
          .packs_heads = block.packed,
          .longest_first = true,
          .threads = block.threads,
          .shared_bytes = block.shared_bytes,
          .registers =
              allocate_registers(block.launch_registers, used_share * block.launch_registers, block.threads, request)};
}

/// The equally long tiles of a KV head make a raster group, which sweeps the heads of a section before shorter ones
/// start. Packed tiles visit all the keys that any query sees.
TileGrid sectioned(TileGrid spans, const Shape& shape, const Request<AttentionProblem>& request) {
  const Count heads = request.problem.batch * request.problem.kv_heads;
  const Count section = attention_section_heads(request.problem, shape.tiling, request.hardware.sm.count);
  const Count equally_long = shape.block.slabs / heads * shape.tiling.cluster.m;
  checked_product("tiles", {shape.block.spans, equally_long, heads});
  TileGrid grid{{shape.block.spans * equally_long, section, 1, heads / section}, max_count, spans.steps};
  if (section > 1) grid.raster_group = equally_long;
  if (spans.range && !shape.block.packed) {
    grid.range = [of_span = std::move(spans.range), equally_long](const TilePosition& tile) {
      return of_span({tile[0] / equally_long});
    };
  }
  return grid;
}

/// The steps of a mean tile in which a warp hides scores: from its own edge of the mask to that of the span.
double masked_steps(const Shape& shape, const AttentionProblem& problem, double mean_steps) {
  const Mask mask = Mask::of(problem);
  const int tile_n = shape.tiling.tile_n;
  if (!mask.causal) return mask.seq_kv % tile_n != 0 ? 1 : 0;
  const double beyond_edge = std::min<Count>(shape.span_rows(), mask.seq_q) / 2.0;
  return (mask.window > 0 ? 2 : 1) * std::min(beyond_edge / tile_n + 1, mean_steps);
}

/// A group's scores come first. With `overlap`, their softmax then starts beside the matmul of the step before.
PricedRole computing_groups(const Shape& shape, const Request<AttentionProblem>& request, const PricedLaunch& launch,
                            double mean_steps) {
  const auto& [tiling, block, family] = shape;
  const AttentionProblem& problem = request.problem;
  const Tuning& tuning = request.fitted[family];
  const double scores = 1.0 * attention_group_rows * tiling.tile_n;
  const double outputs = 1.0 * attention_group_rows * problem.head_dim;
  const Bytes queries = outputs * element_bytes(problem.dtype);
  const Bytes keys = element_bytes(problem.dtype) * tiling.tile_n * problem.head_dim;
  const PricedWork matmul{
      .matrix_flops = 2 * scores * problem.head_dim, .shared_bytes = keys, .filled_bytes = keys / block.groups};

  const PricedAction begin{.phase = Phase::prologue,
                           .work = {.fma_ops = tuning.mask_ops * scores * masked_steps(shape, problem, mean_steps),
                                    .shared_bytes = block.queries_in_registers ? queries : 0,
                                    .filled_bytes = queries,
                                    .wait = tiling.persistent ? 0 : tuning.tile_cycles},
                           .takes = q_buffer,
                           .holds = true};
  PricedAction score{.work = matmul, .takes = k_buffer};
  score.work.shared_bytes += (block.queries_in_registers ? 0 : queries) +
                             spill_bytes(span_kernel(shape, request).registers, block.threads / block.groups, tuning);
  PricedWork softmax{.fma_ops = (tuning.softmax_ops + (problem.dtype == DType::fp8 ? tuning.convert_ops : 0)) * scores,
                     .special_ops = scores,
                     .wait = tuning.step_cycles};
  if (shape.ping_pong()) {  // it meets as much of the others' softmaxes as does not fit under its own matmuls
    const Cycles lone = scores / request.hardware.sm.special_results_per_clock + tuning.step_cycles;
    const Cycles matmuls = 2 * matmul.matrix_flops / request.hardware.tensor.flops_per_clock[problem.dtype];
    softmax.wait += tuning.collisions * std::max((block.groups - 1) * lone - matmuls, 0.0);
  }
  const double exposed = block.overlap ? tuning.early_copy_share : 1;
  PricedAction weigh{.work = softmax.times(1 - exposed), .takes = v_buffer};
  weigh.work.matrix_flops = matmul.matrix_flops;
  weigh.work.shared_bytes = matmul.shared_bytes;
  weigh.work.filled_bytes = matmul.filled_bytes;
  PricedAction rest{.work = softmax.times(exposed)};
  if (!tiling.specialize) {  // both are refilled when the step is over
    score.holds = true;
    weigh.takes = no_buffer;
    rest.frees = k_buffer;
  }
  const PricedAction normalise{.phase = Phase::epilogue,
                               .work = {.fma_ops = tuning.epilogue_ops * outputs,
                                        .shared_bytes = 2 * outputs * element_bytes(output_type(problem)),
                                        .wait = tuning.epilogue_cycles}};
  PricedAction store{.kind = PricedAction::Kind::store, .phase = Phase::epilogue, .frees = q_buffer};
  store.bytes[out_operand] = launch.operands[out_operand].size / launch.grid.tiles() / block.groups;
  if (shape.ping_pong()) {  // both matmuls are issued in one turn, and nobody comes between them
    weigh.takes = k_buffer;
    weigh.work.matrix_flops += score.work.matrix_flops;
    weigh.work.shared_bytes += score.work.shared_bytes;
    weigh.work.filled_bytes += score.work.filled_bytes;
    return {{begin, weigh, rest, normalise, store}, attention_group_warps, block.groups};
  }
  return {{begin, score, weigh, rest, normalise, store}, attention_group_warps, block.groups};
}

/// TMA takes time over the rows of a box that lie beyond the edge, though it fetches nothing for them.
void charge_empty_rows(const Shape& shape, const Request<AttentionProblem>& request, PricedLaunch& launch) {
  const Bytes row = element_bytes(request.problem.dtype) * request.problem.head_dim;
  const auto charge = [&](AttentionOperand operand, const PricedAction& load, int box_rows) {
    const double empty_share = std::max(box_rows * row / load.bytes[operand] - 1, 0.0);
    launch.operands[operand].request_cost = 1 + request.fitted[shape.family].masked_row_cost * empty_share;
  };
  charge(q_operand, launch.roles.front().actions.front(), shape.tiling.tile_m);
  charge(kv_operand, launch.roles.front().actions.back(), shape.tiling.tile_n);
}

/// fp8 values are first transposed by a launch of their own, and then read from that copy.
void add_value_transpose(const Request<AttentionProblem>& request, PricedPlan& plan) {
  const AttentionProblem& problem = request.problem;
  PricedLaunch& attend = plan.launches.front();
  attend.operands[kv_operand].size /= 2;
  PricedOperand transposed = attend.operands[kv_operand];
  transposed.from_last_launch = true;
  attend.operands.push_back(transposed);
  auto& bytes = attend.roles.front().actions.back().bytes;
  std::swap(bytes[kv_operand], bytes[transposed_operand]);
  plan.workspace_bytes = 1.0 * problem.batch * problem.kv_heads * problem.head_dim * transposed_value_pitch(problem);
  plan.launches.insert(plan.launches.begin(), copy_launch(plan.workspace_bytes, request.fitted[plan.family]));
  plan.main_launch = 1;
}

PricedPlan plan_of(const Shape& shape, const Request<AttentionProblem>& request) {
  const auto& [tiling, block, family] = shape;
  PricedPlan plan = lower_attention(span_kernel(shape, request), request);
  PricedLaunch& launch = plan.launches.front();
  if (shape.ping_pong()) launch.efficiency.collisions = 0;
  launch.cluster_blocks = tiling.cluster.m;
  if (launch.cluster_blocks > 1) launch.startup_us += request.fitted[family].cluster_startup_us;
  launch.grid = sectioned(std::move(launch.grid), shape, request);
  launch.operands[kv_operand].multicast = tiling.cluster.m;
  launch.stages = {attention_query_slots, tiling.stages, tiling.stages};
  launch.roles.front().actions.front().bytes[q_operand] /= tiling.cluster.m;
  charge_empty_rows(shape, request, launch);
  const double mean_steps = classify(launch.grid).mean_steps;
  launch.roles.back() = computing_groups(shape, request, launch, mean_steps);
  const double step_flops = 4.0 * tiling.tile_m * tiling.tile_n * request.problem.head_dim;
  plan.tile_efficiency = std::min(plan.flops / (step_flops * mean_steps * launch.grid.tiles()), 1.0);
  plan.schedule.tile_m = tiling.tile_m;
  plan.schedule.cluster = tiling.cluster;
  plan.schedule.tma = true;
  if (request.problem.dtype == DType::fp8) add_value_transpose(request, plan);
  if (!tiling.specialize || shape.ping_pong()) {  // keys and values are freed together
    std::vector<PricedAction>& loads = plan.launches.back().roles.front().actions;
    const PricedAction values = loads.back();
    loads.pop_back();
    for (int operand = 0; operand < max_operands; ++operand) loads.back().bytes[operand] += values.bytes[operand];
  }
  return plan;
}

Lowered lower_attention_with(const Schedule& schedule, const Request<AttentionProblem>& request) {
  const WgmmaAttentionTiling usual;
  const WgmmaAttentionTiling tiling{
      schedule.tile_m.value_or(usual.tile_m),         schedule.tile_n.value_or(usual.tile_n),
      schedule.stages.value_or(usual.stages),         schedule.cluster.value_or(usual.cluster),
      schedule.persistent.value_or(usual.persistent), schedule.specialize.value_or(usual.specialize)};
  if (const auto objection = wgmma_attention_objection(request.problem, tiling); !objection.empty())
    return *own_kernel_refusal("wgmma", objection, request);
  const WgmmaAttentionGeometry block = wgmma_attention_geometry(request.problem, tiling);
  const auto objection = wgmma_attention_block_objection(block, schedule.warps.value_or(block.threads / warp_threads),
                                                         schedule.splits.value_or(1));
  if (!objection.empty()) return *own_kernel_refusal("wgmma", objection, request);
  PricedPlan plan = plan_of({tiling, block, family_of(tiling)}, request);
  if (auto refusal = require_fit(plan, request.hardware)) return *refusal;
  return plan;
}

}  // namespace

Lowered lower_wgmma_attention(const Request<AttentionProblem>& request) {
  if (auto refusal = require_wgmma(request.hardware)) return *refusal;
  std::string_view objection = wgmma_attention_problem_objection(request.problem);
  if (request.pinned.tma == false) objection = "it loads only with TMA; the mma kernel does without";
  if (auto refusal = own_kernel_refusal("wgmma", objection, request)) return *refusal;
  attention_flops(request.problem);  // refuses counts that the geometry would overflow on
  const Schedule& pinned = request.pinned;
  if (pinned.tile_m && pinned.tile_n && pinned.stages && pinned.cluster) return lower_attention_with(pinned, request);
  return fastest_in(wgmma_attention_space(request), request,
                    [&](const Schedule& schedule) { return lower_attention_with(schedule, request); });
}

// The warps follow from the tile, and persistence and specialisation stay on.
ScheduleSpace wgmma_attention_space(const Request<AttentionProblem>& request) {
  const AttentionProblem& problem = request.problem;
  Dimension clusters{{{.cluster = Cluster{1, 1}}, {.cluster = Cluster{2, 1}}}};
  clusters.is_pointless = [problem](const Schedule& schedule) {
    return schedule.cluster->m > 1 && attention_slab_rows(problem, *schedule.tile_m) <= *schedule.tile_m;
  };
  clusters.why_pointless = "have a cluster that is larger than their grid";
  return {{dimension_of(&Schedule::tile_m, {128, 192, 64}),
           problem.dtype == DType::fp8 ? dimension_of(&Schedule::tile_n, {128, 64, 192, 256})
                                       : dimension_of(&Schedule::tile_n, {128, 64, 96, 160, 192}),
           dimension_of(&Schedule::stages, {2, 3}), clusters}};
}

}  // namespace tilecast
