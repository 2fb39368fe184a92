#include "ops/rowwise/lowering.hpp"

#include <algorithm>
#include <cmath>

#include "model/plan/occupancy.hpp"
#include "ops/shared/parts.hpp"
#include "ops/shared/stream.hpp"

namespace tilecast {
namespace {

// A step of the plan stands for a share of every pass. A few steps are enough for the blocks of an SM to overlap.
constexpr double most_steps = 4;
constexpr int warps_in_step = 8;

constexpr int reread = 2;  // operands, after the input and the output
constexpr int weights = 3;

int weight_rows(Kernel kernel) { return kernel == ops::layernorm ? 2 : kernel == ops::rmsnorm ? 1 : 0; }

/// The usual count for each element: the reductions' and the output's operations.
int flops_per_element(Kernel kernel) { return kernel == ops::layernorm ? 7 : kernel == ops::softmax ? 5 : 4; }

/// The share of a second pass that L1 no longer holds.
double l1_miss_share(Bytes resident, Count shared_bytes, const Hardware& hardware, const Tuning& tuning) {
  const Bytes room = tuning.reread_l1_share * std::max<Count>(hardware.l1.size_bytes - shared_bytes, 0);
  return std::clamp(resident / std::max(room, 1.0) - 0.5, 0.0, 1.0);
}

/// Of a block's passes over its rows.
PricedWork pass_work(const RowKernel& kernel, const RowwiseProblem& problem, double rows, const Hardware& hardware,
                     const Tuning& tuning) {
  const bool converts = facts(problem.dtype).bits < 32;
  const double useful_ops = flops_per_element(problem.kernel) / 2.0;
  const double element_ops =
      useful_ops + tuning.element_ops + (converts ? tuning.convert_ops : 0) + (kernel.narrow ? tuning.copy_ops : 0);
  const double element_cycles = (tuning.instruction_cycles + (converts ? tuning.copy_round_cycles : 0)) *
                                (kernel.narrow ? 1 + tuning.narrow_load_cost : 1);
  const double thread_elements =
      std::lerp(problem.cols, kernel.padded_cols, tuning.masked_row_cost) * kernel.rows / kernel.block.threads;
  const double instructions =
      rows * (problem.cols * element_ops + (kernel.padded_cols - problem.cols) * tuning.ragged_ops);
  return {.fma_ops = issued_ops(instructions, rows * problem.cols * useful_ops, hardware),
          .special_ops = rows * problem.cols * kernel.special_ops,
          .shared_bytes = rows * problem.cols * element_bytes(problem.dtype) * kernel.shared_passes,
          .wait = thread_elements * element_cycles + tuning.reread_cycles * kernel.reread_rounds};
}

/// What a block does once, whatever the length of its rows.
PricedWork reduction_work(const RowKernel& kernel, const Hardware& hardware, const Tuning& tuning) {
  const double thread_ops = tuning.thread_ops + tuning.rescale_ops * kernel.reduction_steps;
  return {.fma_ops = issued_ops(thread_ops * kernel.block.threads, 0, hardware),
          .wait = tuning.tile_cycles + tuning.reduce_step_cycles * kernel.reduction_steps};
}

/// No barrier holds the warps of a long pass together, so those of a large block overlap as several small blocks do.
void let_warps_drift(PricedRole& role) {
  role.copies = std::max(role.warps / warps_in_step, 1);
  role.warps /= role.copies;
  for (PricedAction& action : role.actions) {
    const Cycles wait = action.work.wait;
    action.work = action.work.times(1.0 / role.copies);
    action.work.wait = wait;
    for (Bytes& bytes : action.bytes) bytes /= role.copies;
  }
}

}  // namespace

PricedPlan lower_rows(const RowKernel& kernel, const Request<RowwiseProblem>& request) {
  const RowwiseProblem& problem = request.problem;
  const Hardware& hardware = request.hardware;
  const Tuning& tuning = request.fitted[kernel.family];
  const Count flops = checked_product("operations", {problem.rows, problem.cols, flops_per_element(problem.kernel)});
  const Count blocks = ceil_div(problem.rows, kernel.rows);
  const double rows = 1.0 * problem.rows / blocks;
  const Bytes row_size = element_bytes(problem.dtype) * problem.cols;
  const Bytes weights_size = kernel.writes ? row_size * weight_rows(problem.kernel) : 0;

  PricedLaunch launch = memory_bound_launch(kernel.block, blocks, tuning);
  launch.block.registers = request.pinned.registers.value_or(kernel.block.registers);
  const double steps = std::min(std::ceil(kernel.rounds), most_steps);
  launch.grid.steps = static_cast<Count>(steps);

  // Between two passes over a row lie the rows of all the other resident blocks.
  const int blocks_per_sm = std::max(occupancy(launch.block, hardware).blocks_per_sm, 1);
  const double resident = std::min<double>(blocks, 1.0 * blocks_per_sm * hardware.sm.count);
  const double on_sm = std::max(resident / hardware.sm.count, 1.0);
  const Bytes again = rows * element_bytes(problem.dtype) * kernel.reread_cols;
  const double l1_misses = l1_miss_share(on_sm * std::min(again, rows * row_size) + weights_size,
                                         blocks_per_sm * kernel.block.shared_bytes, hardware, tuning);
  const Bytes written = kernel.writes ? rows * row_size : 0;
  const double narrow_stores = kernel.narrow ? 1 + tuning.narrow_store_cost : 1;
  launch.operands = {{.size = problem.rows * row_size, .dram_cost = stream_cost(hardware, tuning)},
                     {.size = written * blocks, .written = true, .request_cost = tuning.store_cost * narrow_stores},
                     {.size = again * l1_misses * blocks,
                      .dram_cost = stream_cost(hardware, tuning),
                      .reuse_distance = tuning.reread_distance * resident * rows * row_size},
                     {.size = weights_size, .axes = {}}};

  PricedRole role{.warps = kernel.block.threads / warp_threads};
  role.actions.push_back({.kind = PricedAction::Kind::load, .bytes = {rows * row_size / steps}});
  role.actions.push_back({.work = reduction_work(kernel, hardware, tuning).times(1 / steps)});
  PricedAction second{.kind = PricedAction::Kind::load};
  second.bytes[reread] = again * l1_misses / steps;
  second.bytes[weights] = weights_size * std::max(l1_misses * rows, 1 / on_sm) / steps;
  const bool loads_twice = second.bytes[reread] + second.bytes[weights] > 0;
  if (loads_twice) role.actions.push_back(second);
  const double rounds = loads_twice ? (kernel.rounds + std::max(kernel.reread_rounds, 1.0)) / 2 : kernel.rounds;
  launch.efficiency.round_trips = (1 + (rounds - 1) * tuning.round_trips) / steps;
  role.actions.push_back({.work = pass_work(kernel, problem, rows, hardware, tuning).times(1 / steps)});
  if (kernel.writes) role.actions.push_back({.kind = PricedAction::Kind::store, .bytes = {0, written / steps}});
  if (kernel.rounds > 1) let_warps_drift(role);
  launch.roles = {std::move(role)};
  keep_results_in_l2(launch, false, hardware, tuning);

  PricedPlan plan{.launches = {std::move(launch)},
                  .family = kernel.family,
                  .flops = flops,
                  .compulsory_read_bytes = problem.rows * row_size + weights_size,
                  .compulsory_write_bytes = problem.rows * row_size,
                  .tile_efficiency = rows * problem.cols / kernel.rows / kernel.padded_cols};
  plan.schedule.tile_m = kernel.rows;
  plan.schedule.warps = kernel.block.threads / warp_threads;
  return plan;
}

}  // namespace tilecast
