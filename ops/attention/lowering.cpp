#include "ops/attention/lowering.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace tilecast {
namespace {

/// With its value, in all the KV heads of the batch.
Bytes bytes_of_a_key(const AttentionProblem& problem) {
  return stored_bytes(kv_type(problem)) * problem.batch * problem.kv_heads * cached_width(problem);
}

int compiled_value_dim(const AttentionKernel& kernel) { return kernel.value_dim.value_or(kernel.head_dim); }

/// The key tiles that each tile of a kernel visits.
struct KeyWalk {
  Mask mask;
  Count heads_in_a_row = 1;
  Count tile_m = 1;
  Count tile_n = 1;
  Count query_tiles = 1;
  Count first_tile = 0;  ///< the first that any query sees
  Count key_tiles = 1;   ///< from there on
  Count splits = 1;
  bool longest_first = false;
  bool splits_each_tile = false;

  StepRange operator()(const TilePosition& tile) const {
    const Count row = (longest_first ? query_tiles - 1 - tile[0] : tile[0]) * tile_m;
    const KeyRange keys = mask.keys(row / heads_in_a_row, std::min(ceil_div(row + tile_m, heads_in_a_row), mask.seq_q));
    Count begin = keys.begin / tile_n - first_tile;
    Count end = ceil_div(keys.end, tile_n) - first_tile;
    if (splits > 1) {
      const Count length = ceil_div(splits_each_tile ? end - begin : key_tiles, splits);
      const Count start = (splits_each_tile ? begin : 0) + tile[1] * length;
      begin = std::max(begin, start);
      end = std::min(end, start + length);
    }
    return {std::min(begin, key_tiles - 1), std::max<Count>(end - begin, 1)};  // an empty tile still makes its results
  }
};

KeyWalk key_walk(const AttentionKernel& kernel, const AttentionProblem& problem) {
  const Mask mask = Mask::of(problem);
  const Count heads_in_a_row = kernel.packs_heads ? problem.heads / problem.kv_heads : 1;
  const Count first_tile = mask.keys(0, 1).begin / kernel.tile_n;
  return {mask,
          heads_in_a_row,
          kernel.tile_m,
          kernel.tile_n,
          ceil_div(problem.seq_q * heads_in_a_row, kernel.tile_m),
          first_tile,
          ceil_div(problem.seq_kv, kernel.tile_n) - first_tile,
          kernel.splits,
          kernel.longest_first,
          kernel.splits_each_tile};
}

/// Query tiles run fastest, then splits, then the heads of a KV head.
TileGrid grid_of(const AttentionKernel& kernel, const AttentionProblem& problem, const KeyWalk& walk) {
  const Count group = problem.heads / problem.kv_heads / walk.heads_in_a_row;
  checked_product("tiles", {walk.query_tiles, kernel.splits, group, problem.kv_heads, problem.batch});
  TileGrid grid{{walk.query_tiles, kernel.splits, group, problem.kv_heads * problem.batch}, max_count, walk.key_tiles};
  if (kernel.batch_before_heads && kernel.splits == 1)
    grid.extent = {walk.query_tiles, problem.batch, group, problem.kv_heads};
  if (walk.mask.causal || kernel.splits > 1) grid.range = walk;
  grid.range_axes = kernel.splits > 1 ? 2 : 1;
  return grid;
}

/// The keys that all the tiles of one head load. Only the last key tile can be ragged.
double keys_loaded(KeyWalk walk) {
  const Mask& mask = walk.mask;
  const auto missing = static_cast<double>(round_up(mask.seq_kv, walk.tile_n) - mask.seq_kv);
  if (!mask.causal) return 1.0 * walk.query_tiles * mask.seq_kv;
  const Count first_query_there = std::max<Count>(mask.seq_q - (walk.tile_n - static_cast<Count>(missing)), 0);
  const Count tiles_there = walk.query_tiles - first_query_there * walk.heads_in_a_row / walk.tile_m;
  walk.splits = 1;
  const double steps = classify({{walk.query_tiles, 1, 1, 1}, max_count, walk.key_tiles, walk}).mean_steps;
  return steps * walk.query_tiles * walk.tile_n - missing * tiles_there;
}

/// The steps of a mean tile that apply a mask: those on the diagonal, at the window's edge or at a ragged end.
double masked_steps(const AttentionKernel& kernel, const KeyWalk& walk, double mean_steps) {
  const double on_an_edge = ceil_div(ceil_div(kernel.tile_m, walk.heads_in_a_row), kernel.tile_n);
  const double edges = (walk.mask.causal ? 1 : 0) + (walk.mask.window > 0 ? 1 : 0);
  return std::min((edges * on_an_edge + (walk.mask.seq_kv % kernel.tile_n != 0 ? 1 : 0)) / kernel.splits, mean_steps);
}

/// One group's matmul with a step's keys or values, which are this wide.
PricedWork matmul_work(const AttentionKernel& kernel, const AttentionProblem& problem, const Tuning& tuning, int width,
                       bool copied) {
  const double elements = 1.0 * kernel.tile_n * width;
  const Bytes tile = elements * element_bytes(kv_type(problem));
  const double conversions = kv_type(problem) == problem.dtype || !copied ? 0 : elements * kernel.kv_reads;
  const double copies = kernel.producer || !copied ? 0 : tile / widest_access_bytes;
  return {.matrix_flops = 2 * elements * kernel.tile_m / kernel.groups,
          .fma_ops = conversions + tuning.copy_ops * copies,
          .shared_bytes = tile * kernel.kv_reads,
          .filled_bytes = copied ? tile / kernel.groups : 0};
}

void add_roles(const AttentionKernel& kernel, const Request<AttentionProblem>& request, const KeyWalk& walk,
               double mean_steps, PricedLaunch& launch) {
  const AttentionProblem& problem = request.problem;
  const Tuning& tuning = request.fitted[kernel.family];
  const auto tiles = static_cast<double>(launch.grid.tiles());
  const double rows = 1.0 * kernel.tile_m / kernel.groups;
  const double scores = rows * kernel.tile_n;
  const double outputs = rows * compiled_value_dim(kernel);
  const Bytes q_tile = rows * kernel.head_dim * element_bytes(problem.dtype);
  const bool latent = is_latent(problem);
  const int group_threads = kernel.warps * warp_threads;

  PricedAction load_q{.kind = PricedAction::Kind::load, .phase = Phase::prologue, .fills = q_buffer};
  load_q.bytes[q_operand] = launch.operands[q_operand].size * kernel.splits / tiles;
  PricedAction load_k{.kind = PricedAction::Kind::load, .fills = k_buffer};
  load_k.bytes[kv_operand] = keys_loaded(walk) / (1.0 * walk.query_tiles * kernel.splits * mean_steps) *
                             problem.head_dim * stored_bytes(kv_type(problem));
  PricedAction load_v = load_k;
  load_v.bytes[kv_operand] *= 1.0 * value_width(problem) / problem.head_dim;
  load_v.fills = v_buffer;

  const bool ragged = walk.mask.causal && (problem.seq_q % kernel.tile_m != 0 || problem.seq_kv % kernel.tile_n != 0);
  const double mask_ops =
      (tuning.mask_ops + (ragged ? tuning.ragged_ops : 0)) * scores * masked_steps(kernel, walk, mean_steps);
  const PricedAction begin{.phase = Phase::prologue,
                           .work = {.fma_ops = mask_ops, .shared_bytes = 2 * q_tile, .wait = tuning.tile_cycles},
                           .takes = q_buffer};
  PricedAction score{.work = matmul_work(kernel, problem, tuning, kernel.head_dim, true), .takes = k_buffer};
  score.work.shared_bytes += kernel.q_reads * q_tile;
  PricedAction softmax{.work = {.fma_ops = tuning.softmax_ops * scores + tuning.rescale_ops * outputs,
                                .special_ops = scores + 4 * rows,  // four threads share a row, and each fades its sum
                                .shared_bytes = spill_bytes(kernel.registers, group_threads, tuning),
                                .wait = tuning.step_cycles}};
  PricedAction weigh{.work = matmul_work(kernel, problem, tuning, compiled_value_dim(kernel), !latent),
                     .takes = v_buffer};
  weigh.work = weigh.work.plus(kernel.staging);
  PricedAction store{.kind = PricedAction::Kind::store, .phase = Phase::epilogue};
  store.bytes[out_operand] = launch.operands[out_operand].size / tiles / kernel.groups;
  const PricedAction normalise{.phase = Phase::epilogue,
                               .work = {.fma_ops = tuning.epilogue_ops * outputs,
                                        .shared_bytes = 2 * outputs * element_bytes(problem.dtype),
                                        .wait = tuning.epilogue_cycles}};

  launch.stages = {1, kernel.slots, kernel.slots};
  launch.roles.reserve(2);
  if (latent) {  // one load, whose slot both matmuls read
    score.holds = true;
    weigh.takes = no_buffer;
    weigh.frees = k_buffer;
    launch.roles.push_back({{load_q, load_k}});
  } else if (kernel.kv_loads == KvLoads::together) {
    load_k.bytes[kv_operand] += load_v.bytes[kv_operand];
    score.holds = true;
    softmax.frees = k_buffer;
    weigh.takes = no_buffer;
    launch.roles.push_back({{load_q, load_k}});
  } else if (kernel.kv_loads == KvLoads::in_step) {
    load_k.fills = score.takes = no_buffer;
    launch.roles.push_back({{load_q, load_v}});
    launch.roles.push_back({{begin, load_k, score, softmax, weigh, normalise, store}, kernel.warps, kernel.groups});
    return;
  } else {
    launch.roles.push_back({{load_q, load_k, load_v}});
  }
  launch.roles.push_back({{begin, score, softmax, weigh, normalise, store}, kernel.warps, kernel.groups});
}

}  // namespace

DType kv_type(const AttentionProblem& problem) { return problem.kv_dtype.value_or(problem.dtype); }

Count attention_flops(const AttentionProblem& problem) {
  return checked_product("operations", {2, Mask::of(problem).pairs(), problem.head_dim + value_width(problem),
                                        problem.heads, problem.batch});
}

void set_compulsory_bytes(const AttentionProblem& problem, PricedPlan& plan) {
  const double queries = 1.0 * problem.batch * problem.heads * problem.seq_q;
  const Count keys = problem.seq_kv - Mask::of(problem).keys(0, 1).begin;
  plan.compulsory_read_bytes =
      element_bytes(problem.dtype) * queries * problem.head_dim + bytes_of_a_key(problem) * keys;
  plan.unread_bytes = bytes_of_a_key(problem) * (problem.seq_kv - keys);
  plan.compulsory_write_bytes = element_bytes(output_type(problem)) * queries * value_width(problem);
}

Count attention_tiles(const AttentionProblem& problem, int tile_m, bool packs_heads) {
  const Count heads = packs_heads ? problem.kv_heads : problem.heads;
  return checked_product("tiles", {ceil_div(problem.seq_q * (problem.heads / heads), tile_m), heads, problem.batch});
}

std::optional<Refusal> require_head_dim(std::string_view impl, const AttentionProblem& problem, int largest) {
  if (problem.head_dim <= largest && value_width(problem) > largest)
    return unsupported(
        fmt::format("{} takes a --value-dim of at most {}, and it is {}", impl, largest, value_width(problem)));
  if (problem.head_dim <= largest) return std::nullopt;
  return unsupported(fmt::format("{} takes a --head-dim of at most {}, and it is {}", impl, largest, problem.head_dim));
}

std::optional<Refusal> require_attention_types(std::string_view impl, const Request<AttentionProblem>& request,
                                               std::initializer_list<DType> supported) {
  const AttentionProblem& problem = request.problem;
  const auto path = fastest_path(problem.dtype, request.hardware);
  if (const auto* refusal = std::get_if<Refusal>(&path)) return *refusal;
  if (facts(kv_type(problem)).bits > facts(problem.dtype).bits) {
    return unsupported(
        fmt::format("--kv-dtype {} is wider than --dtype {}", name(kv_type(problem)), name(problem.dtype)));
  }
  return require_dtype(impl, problem.dtype, supported);
}

std::optional<Refusal> require_ampere_attention(std::string_view impl, const Hardware& hardware) {
  if (!is_before_ampere(hardware)) return std::nullopt;
  return unsupported(fmt::format("{} attention needs Ampere or later, and the {} is older; try --impl efficient", impl,
                                 hardware.product));
}

Accumulators accumulators(const AttentionKernel& kernel) {
  const double rows = 1.0 * kernel.tile_m / (kernel.groups * kernel.warps * warp_threads);
  return {rows * compiled_value_dim(kernel), rows * kernel.tile_n};
}

int splits_to_fill(Count tiles, Count key_tiles, Count slots) {
  constexpr double full_enough = 0.8;
  constexpr double near_the_best = 0.85;
  constexpr Count library_most_splits = 128;
  if (tiles >= full_enough * slots) return 1;
  const auto fill = [&](Count splits) {
    if (splits > 1 && ceil_div(key_tiles, splits) == ceil_div(key_tiles, splits - 1)) return 0.0;
    return 1.0 * tiles * splits / round_up(tiles * splits, slots);
  };
  const Count most = std::min({library_most_splits, slots, key_tiles});
  double best = 0;
  for (Count splits = 1; splits <= most; ++splits) best = std::max(best, fill(splits));
  int splits = 1;
  while (fill(splits) < near_the_best * best) ++splits;
  return splits;
}

PricedPlan lower_attention(const AttentionKernel& kernel, const Request<AttentionProblem>& request) {
  const AttentionProblem& problem = request.problem;
  const Tuning& tuning = request.fitted[kernel.family];
  const KeyWalk walk = key_walk(kernel, problem);
  const Count outputs = checked_product("outputs", {problem.batch, problem.heads, problem.seq_q, value_width(problem)});
  const DType out = output_type(problem);

  PricedPlan plan{.family = kernel.family, .flops = attention_flops(problem)};
  plan.launches.reserve(kernel.splits > 1 ? 2 : 1);
  PricedLaunch& launch = plan.launches.emplace_back(
      PricedLaunch{.block = {kernel.threads, kernel.registers.allocated, kernel.shared_bytes},
                   .persistent = kernel.persistent,
                   .math = kernel.math.value_or(problem.dtype),
                   .path = kernel.path,
                   .efficiency = tuning.efficiency(),
                   .code_bytes = 1024 * tuning.code_kib,
                   .startup_us = tuning.startup_us});
  launch.block.tensor_columns = kernel.tensor_columns.value_or(accumulator_columns(
      Count{kernel.tile_m} * (compiled_value_dim(kernel) + kernel.tile_n), kernel.path, request.hardware));
  launch.grid = grid_of(kernel, problem, walk);
  const Count queries = outputs / value_width(problem);
  const Bytes q_size = element_bytes(problem.dtype) * queries * problem.head_dim;
  launch.operands = {{.size = q_size, .axes = Axes(kernel.splits > 1 ? "1101" : "1111")},
                     {.size = bytes_of_a_key(problem) * (problem.seq_kv - walk.first_tile * kernel.tile_n),
                      .axes = Axes("1010"),
                      .streamed = kernel.splits == 1},
                     {.size = element_bytes(kernel.splits > 1 ? DType::fp32 : out) * outputs * kernel.splits,
                      .written = true,
                      .request_cost = tuning.store_cost}};
  const double mean_steps = classify(launch.grid).mean_steps;
  add_roles(kernel, request, walk, mean_steps, launch);

  set_compulsory_bytes(problem, plan);
  plan.tile_efficiency =
      std::min(plan.flops / (2.0 * kernel.tile_m * kernel.tile_n * (kernel.head_dim + compiled_value_dim(kernel)) *
                             mean_steps * launch.grid.tiles()),
               1.0);
  plan.schedule = flash_schedule(kernel);
  if (kernel.splits > 1) {
    plan.launches.push_back(reduction_launch(outputs, kernel.splits, out, tuning));
    // Each split has an fp32 output, with a log-sum for each row.
    plan.workspace_bytes = element_bytes(DType::fp32) * (outputs + queries) * kernel.splits;
  }
  warn_of_spills(kernel.registers, plan);
  return plan;
}

TiledLoop loop_of(const AttentionProblem& problem) {
  const double rows = 1.0 * problem.heads / problem.kv_heads * problem.seq_q;
  return {1.0 * problem.batch * problem.kv_heads, rows, 1, problem.seq_kv, &Schedule::tile_n};
}

}  // namespace tilecast
