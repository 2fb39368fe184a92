#include "ops/attention_backward/lowering.hpp"

#include <algorithm>
#include <cmath>

#include "ops/attention/widths.hpp"

namespace tilecast {
namespace {

enum BackwardOperand { key_operand, query_operand, fresh_operand, old_sums_operand, sums_operand, gradients_operand };
enum BackwardBuffer { kv_buffer, query_buffer, sums_buffer };

constexpr int pass_threads = 256;
constexpr int pass_registers = 32;
constexpr Bytes pass_thread_bytes = 64;  // read and written
constexpr Bytes sum_bytes = 4;
constexpr int sums_in_flight = 2;  // the warps go on while their additions to memory drain

Bytes query_bytes(const AttentionProblem& problem) {
  return element_bytes(problem.dtype) * problem.batch * problem.heads * problem.seq_q * problem.head_dim;
}

Bytes kv_bytes(const AttentionProblem& problem) {
  return element_bytes(problem.dtype) * problem.batch * problem.kv_heads * problem.seq_kv * cached_width(problem);
}

/// The queries that see any key. Under a causal mask they are the last.
Count seeing_queries(const Mask& mask) { return mask.causal ? std::min(mask.seq_q, mask.seq_kv) : mask.seq_q; }

/// The query tiles that each tile of a kernel visits, in all of its heads.
struct QueryWalk {
  Mask mask;
  Count tile_m = 1;
  Count tile_n = 1;
  Count heads = 1;
  Count splits = 1;
  Count fewest_steps = 1;  ///< a plan has no tile without one

  Count first_tile() const { return (mask.seq_q - seeing_queries(mask)) / tile_m; }
  Count steps() const { return ceil_div((ceil_div(mask.seq_q, tile_m) - first_tile()) * heads, splits); }

  StepRange operator()(const TilePosition& tile) const {
    Count begin = 0;
    Count end = mask.seq_q;
    if (mask.causal) {
      const Count own = tile[0] * tile_n + mask.seq_q - mask.seq_kv;  // the query at the tile's first key
      begin = std::max<Count>(own, 0);
      if (mask.window > 0) end = std::clamp<Count>(own + tile_n + mask.window - 1, 0, end);
    }
    const Count all = (ceil_div(end, tile_m) - begin / tile_m) * heads;
    const Count count = all / splits + all % splits * (tile[1] + 1) / splits - all % splits * tile[1] / splits;
    return {(begin / tile_m - first_tile()) * heads / splits, std::max(count, fewest_steps)};
  }
};

/// Key tiles run fastest, then splits, then the heads of a KV head.
TileGrid grid_of(const AttentionProblem& problem, const QueryWalk& walk) {
  const TilePosition extent{ceil_div(problem.seq_kv, walk.tile_n), walk.splits,
                            problem.heads / problem.kv_heads / walk.heads, problem.kv_heads * problem.batch};
  checked_product("tiles", {extent[0], extent[1], extent[2], extent[3]});
  TileGrid grid{extent, max_count, walk.steps()};
  if (walk.mask.causal || walk.splits > 1) grid.range = walk;
  grid.range_axes = walk.splits > 1 ? 2 : 1;
  return grid;
}

/// The share of a plan's steps that are real. Keys that have left every query's window only store zeros.
double real_share(const AttentionProblem& problem, QueryWalk walk, double mean_steps) {
  if (walk.mask.window == 0) return 1;
  walk.fewest_steps = 0;
  const TileGrid grid = grid_of(problem, walk);
  const double pairs = 1.0 * walk.mask.pairs() * problem.heads * problem.batch;
  const double needed = pairs / walk.tile_m / walk.tile_n / grid.tiles();
  return std::min(std::max(classify(grid).mean_steps, needed) / mean_steps, 1.0);
}

/// The steps of a mean tile that apply a mask: those on the diagonal, at the window's edge or at a ragged end.
double masked_steps(const QueryWalk& walk, double mean_steps) {
  const Mask& mask = walk.mask;
  const double edges = (mask.causal ? 1 : 0) + (mask.window > 0 ? 1 : 0);
  const bool ragged = !mask.causal && mask.seq_kv % walk.tile_n != 0;
  return std::min(edges * ceil_div(walk.tile_n, walk.tile_m) * walk.heads / walk.splits +
                      (ragged ? mean_steps / ceil_div(mask.seq_kv, walk.tile_n) : 0),
                  mean_steps);
}

/// The fp32 gradient of Q, with each head in whole tiles.
Bytes sums_bytes(const BackwardKernel& kernel, const AttentionProblem& problem) {
  return sum_bytes * problem.batch * problem.heads * round_up(problem.seq_q, kernel.tile_m) *
         (kernel.pads_sums ? kernel.head_dim : problem.head_dim);
}

/// The gradients of K and V, as the main launch writes them.
Bytes result_bytes(const BackwardKernel& kernel, const AttentionProblem& problem) {
  const Bytes whole = kv_bytes(problem);
  if (kernel.splits > 1) return whole * kernel.splits * sum_bytes / element_bytes(problem.dtype);
  return kernel.walks_group ? whole : whole * problem.heads / problem.kv_heads;
}

// L2 does the additions. It reads each sum from DRAM once, which takes nothing on the way to an SM.
std::vector<PricedOperand> operands_of(const BackwardKernel& kernel, const AttentionProblem& problem,
                                       const Tuning& tuning) {
  const double seen = 1.0 * seeing_queries(Mask::of(problem)) / problem.seq_q;
  const PricedOperand rows{.size = seen * query_bytes(problem), .axes = Axes("1110"), .streamed = kernel.splits == 1};
  PricedOperand fresh = rows;
  fresh.size = seen * output_bytes(problem);
  fresh.from_last_launch = true;
  fresh.reuse_distance = 2 * output_bytes(problem) + sums_bytes(kernel, problem);
  PricedOperand sums = rows;
  sums.size = seen * sums_bytes(kernel, problem);
  sums.written = true;
  sums.request_cost = 1 + tuning.narrow_store_cost;
  return {{.size = kv_bytes(problem), .axes = Axes("1001")},
          rows,
          fresh,
          {.size = sums.size, .from_last_launch = true, .request_cost = 0, .reuse_distance = fresh.reuse_distance},
          sums,
          {.size = result_bytes(kernel, problem), .written = true, .request_cost = tuning.store_cost}};
}

void add_roles(const BackwardKernel& kernel, const Request<AttentionProblem>& request, const QueryWalk& walk,
               double mean_steps, PricedLaunch& launch) {
  const AttentionProblem& problem = request.problem;
  const Tuning& tuning = request.fitted[kernel.family];
  const TileGrid& grid = launch.grid;
  const auto tiles = static_cast<double>(grid.tiles());
  const double scores = 1.0 * kernel.tile_m * kernel.tile_n;
  const double step_elements = 1.0 * kernel.tile_m * (kernel.head_dim + kernel.value_dim);
  const double kv_elements = 1.0 * kernel.tile_n * (kernel.head_dim + kernel.value_dim);
  const Bytes element = element_bytes(problem.dtype);
  const double real = real_share(problem, walk, mean_steps);
  const auto at_least_once = [&](BackwardOperand index, Bytes bytes) {
    return std::max(real * bytes, launch.operands[index].size / tiles / mean_steps);
  };

  PricedAction load_kv{.kind = PricedAction::Kind::load, .phase = Phase::prologue, .fills = kv_buffer};
  load_kv.bytes[key_operand] = launch.operands[key_operand].size * grid.extent[1] * grid.extent[2] / tiles;
  PricedAction load_q{.kind = PricedAction::Kind::load, .fills = query_buffer};
  const double mean_rows = 1.0 * problem.seq_q / ceil_div(problem.seq_q, kernel.tile_m);
  load_q.bytes[query_operand] = at_least_once(query_operand, mean_rows * problem.head_dim * element);
  load_q.bytes[fresh_operand] = load_q.bytes[query_operand] * value_width(problem) / problem.head_dim;
  load_q.bytes[old_sums_operand] = at_least_once(old_sums_operand, 0);

  const double copies = kernel.producer ? 0 : step_elements * element / widest_access_bytes;
  const double guarded_copies = problem.head_dim % kernel.head_dim != 0 ? copies / kernel.threads : 0;
  const PricedAction begin{.phase = Phase::prologue,
                           .work = {.fma_ops = tuning.mask_ops * scores * masked_steps(walk, real * mean_steps),
                                    .filled_bytes = kv_elements * element,
                                    .wait = tuning.tile_cycles},
                           .takes = kv_buffer};
  const PricedWork matmuls{
      .matrix_flops = 2 * scores * kernel.step_depth,
      .fma_ops = tuning.softmax_ops * scores + tuning.rescale_ops * step_elements + tuning.copy_ops * copies,
      .special_ops = scores,
      .shared_bytes = tuning.operand_read_cost * kernel.operand_reads * element +
                      spill_bytes(kernel.registers, kernel.threads, tuning),
      .filled_bytes = step_elements * element,
      .wait = tuning.step_cycles + tuning.instruction_cycles * guarded_copies};
  const PricedAction step{.work = matmuls.times(real), .takes = query_buffer, .fills = sums_buffer};
  PricedAction add{.kind = PricedAction::Kind::store, .takes = sums_buffer};
  add.bytes[sums_operand] =
      at_least_once(sums_operand, sum_bytes * kernel.tile_m * (kernel.pads_sums ? kernel.head_dim : problem.head_dim));
  const PricedAction round{.phase = Phase::epilogue,
                           .work = {.fma_ops = tuning.epilogue_ops * kv_elements, .wait = tuning.epilogue_cycles}};
  PricedAction store{.kind = PricedAction::Kind::store, .phase = Phase::epilogue};
  store.bytes[gradients_operand] = launch.operands[gradients_operand].size / tiles;

  launch.stages = {1, kernel.slots, sums_in_flight};
  launch.roles = {{{load_kv, load_q}}, {{begin, step, round, store}, kernel.warps}, {{add}}};
}

PricedLaunch main_launch(const BackwardKernel& kernel, const Request<AttentionProblem>& request) {
  const AttentionProblem& problem = request.problem;
  const Tuning& tuning = request.fitted[kernel.family];
  const QueryWalk walk{Mask::of(problem), kernel.tile_m, kernel.tile_n,
                       kernel.walks_group ? problem.heads / problem.kv_heads : 1, kernel.splits};
  PricedLaunch launch{.block = {kernel.threads, kernel.registers.allocated, kernel.shared_bytes},
                      .persistent = kernel.persistent,
                      .math = problem.dtype,
                      .path = kernel.path,
                      .efficiency = tuning.efficiency(),
                      .startup_us = tuning.startup_us};
  launch.block.tensor_columns = accumulator_columns(
      kernel.tile_n * (kernel.head_dim + kernel.value_dim + Count{2} * kernel.tile_m), kernel.path, request.hardware);
  launch.grid = grid_of(problem, walk);
  launch.operands = operands_of(kernel, problem, tuning);
  add_roles(kernel, request, walk, classify(launch.grid).mean_steps, launch);
  return launch;
}

}  // namespace

// Each pass follows a launch that has left L2 full of results, and writes those back in place of its own.
PricedLaunch pass_launch(const Pass& pass, const Tuning& tuning) {
  const double blocks = std::min<double>(
      std::ceil((pass.cold + pass.fresh + pass.written) / pass_threads / pass_thread_bytes), max_dimension);
  PricedLaunch launch{.block = {pass_threads, pass_registers, 0}, .startup_us = tuning.startup_us};
  const double cost = tuning.stream_cost * tuning.gather_cost;
  launch.kept_bytes = 0;
  launch.grid.extent[0] = static_cast<Count>(blocks);
  launch.operands = {{.size = pass.cold, .dram_cost = cost},
                     {.size = pass.fresh, .from_last_launch = true, .dram_cost = cost},
                     {.size = pass.written, .written = true}};
  launch.roles = {{.actions = {{.kind = PricedAction::Kind::load, .bytes = {pass.cold / blocks, pass.fresh / blocks}},
                               {.work = {.wait = tuning.tile_cycles}},
                               {.kind = PricedAction::Kind::store, .bytes = {0, 0, pass.written / blocks}}},
                   .warps = pass_threads / warp_threads}};
  return launch;
}

Bytes output_bytes(const AttentionProblem& problem) {
  return query_bytes(problem) * value_width(problem) / problem.head_dim;
}

void set_backward_amounts(const AttentionProblem& problem, PricedPlan& plan) {
  plan.flops = checked_product("operations", {2, attention_flops(problem)});
  plan.compulsory_read_bytes = query_bytes(problem) + kv_bytes(problem) + output_bytes(problem);
  plan.compulsory_write_bytes = query_bytes(problem) + kv_bytes(problem);
}

PricedPlan lower_backward(const BackwardKernel& kernel, const Request<AttentionProblem>& request) {
  const AttentionProblem& problem = request.problem;
  const Tuning& passes = request.fitted[kernel.passes];
  PricedPlan plan{.main_launch = 1, .family = kernel.family};
  set_backward_amounts(problem, plan);
  plan.recomputed_flops = 2 * Mask::of(problem).pairs() * problem.head_dim * problem.heads * problem.batch;

  // Each row needs its log-sum, and the sum of its output times that output's gradient.
  const Bytes row_term = sum_bytes * problem.batch * problem.heads * problem.seq_q;
  const Bytes sums = sums_bytes(kernel, problem);
  plan.launches.reserve(kernel.walks_group ? 4 : 7);
  plan.launches.push_back(
      pass_launch({.cold = 2 * output_bytes(problem) + row_term, .written = sums + row_term}, passes));
  plan.launches.push_back(main_launch(kernel, request));
  plan.launches.push_back(pass_launch({.fresh = sums, .written = query_bytes(problem)}, passes));
  plan.compulsory_read_bytes += output_bytes(problem) + row_term;                       // from the forward pass
  plan.unread_bytes = query_bytes(problem) - plan.main().operands[query_operand].size;  // queries that see no key
  plan.compulsory_read_bytes -= plan.unread_bytes;
  plan.workspace_bytes = sums + row_term;

  const Bytes parts = result_bytes(kernel, problem);
  if (kernel.splits > 1) {
    plan.launches.push_back(
        reduction_launch(static_cast<Count>(parts / sum_bytes / kernel.splits), kernel.splits, problem.dtype, passes));
    plan.workspace_bytes += parts;
  } else if (!kernel.walks_group && problem.heads > problem.kv_heads) {
    const Pass sum{.fresh = parts / 2, .written = kv_bytes(problem) / 2};
    plan.launches.insert(plan.launches.end(), 2, pass_launch(sum, request.fitted[kernel.group_sums]));
    plan.workspace_bytes += parts;
  }

  const TileGrid& grid = plan.main().grid;
  const double tile_flops =
      4.0 * kernel.tile_m * kernel.tile_n * (kernel.head_dim + kernel.value_dim) * classify(grid).mean_steps;
  plan.tile_efficiency = std::min(plan.flops / tile_flops / grid.tiles(), 1.0);
  plan.schedule = flash_schedule(kernel);
  warn_of_spills(kernel.registers, plan);
  return plan;
}

}  // namespace tilecast
