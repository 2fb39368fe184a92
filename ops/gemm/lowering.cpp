#include "ops/gemm/lowering.hpp"

#include <algorithm>
#include <cmath>

#include "ops/gemm/epilogue.hpp"

namespace tilecast {
namespace {

enum OperandIndex { a_operand, b_operand, c_operand };
enum BufferIndex { operand_buffer, accumulator_buffer, result_buffer };

Count bytes_of(Count elements, DType type) { return ceil_div(elements * facts(type).bits, 8); }

struct Tiling {
  Count along_m = 0;
  Count along_n = 0;
  Count steps = 0;  ///< of one split
};

Tiling tiling_of(const GemmKernel& kernel, const GemmProblem& problem) {
  return {round_up(ceil_div(problem.m, kernel.tile_m), kernel.cluster.m),
          round_up(ceil_div(problem.n, kernel.tile_n), kernel.cluster.n),
          ceil_div(ceil_div(problem.k, kernel.tile_k), kernel.splits)};
}

std::vector<PricedOperand> operands_of(const GemmKernel& kernel, const GemmProblem& problem, const Tuning& tuning) {
  const DType stored = kernel.splits > 1 ? DType::fp32 : output_type(problem);
  const GemmPitches pitch = pitches(problem);
  const auto input = [&](Count rows, double bytes_each, Axes axes, int multicast, int tile_side, Count row_elements,
                         Count pitch_bytes) {
    const double masked_rows =
        1.0 * round_up(rows, tile_side) / rows - 1;  // their copies fetch nothing, but are issued
    // A copy engine fetches a wide tile as boxes that are one line wide.
    const Count row_bytes = bytes_of(row_elements, problem.dtype);
    const RowAccess access{kernel.copy == CopyPath::bulk ? std::min<Count>(row_bytes, line_bytes) : row_bytes,
                           pitch_bytes, kernel.vector_bytes};
    return PricedOperand{.size = bytes_each * problem.batch * rows * problem.k,
                         .axes = axes,
                         .multicast = 1.0 * multicast,
                         .dram_cost = dram_cost(access, tuning),
                         .request_cost = read_cost(access, tuning) * (1 + tuning.masked_row_cost * masked_rows)};
  };
  Axes a_axes("1101");
  Axes b_axes("1110");
  if (kernel.rasters_along_n) std::swap(a_axes, b_axes);
  return {input(problem.m, a_element_bytes(problem), a_axes, kernel.cluster.n, kernel.tile_m,
                a_runs_along_k(problem.layout) ? kernel.tile_k : kernel.tile_m, pitch.a),
          input(problem.n, b_element_bytes(problem), b_axes, kernel.cluster.m, kernel.tile_n,
                b_runs_along_k(problem.layout) ? kernel.tile_k : kernel.tile_n, pitch.b),
          {.size = element_bytes(stored) * problem.batch * problem.m * problem.n * kernel.splits,
           .written = true,
           .request_cost = write_cost(
               {bytes_of(kernel.tile_n, stored), bytes_of(problem.n, stored), kernel.store_vector_bytes}, tuning)}};
}

/// What the warps read from shared memory in a step. Narrow weights stay narrow until they are in registers.
Bytes fragment_bytes(const GemmKernel& kernel, const GemmProblem& problem) {
  const double narrowing = element_bytes(problem.dtype) - element_bytes(weight_type(problem));
  return kernel.tile_k * (kernel.operand_reads * element_bytes(problem.dtype) - kernel.tile_n * narrowing);
}

void add_roles(const GemmKernel& kernel, const GemmProblem& problem, const Tiling& tiling, const Tuning& tuning,
               PricedLaunch& launch) {
  const auto tiles = static_cast<double>(launch.grid.tiles());
  const double outputs = 1.0 * kernel.tile_m * kernel.tile_n;
  const Bytes stage = stage_bytes(kernel.tile_m, kernel.tile_n, kernel.tile_k, problem);
  const Bytes result = launch.operands[c_operand].size / tiles;

  PricedAction load{.kind = PricedAction::Kind::load, .fills = operand_buffer};
  load.bytes[a_operand] = launch.operands[a_operand].size * tiling.along_n / tiles / tiling.steps;
  load.bytes[b_operand] = launch.operands[b_operand].size * tiling.along_m / tiles / tiling.steps;
  const PricedAction begin{.phase = Phase::prologue, .work = {.wait = tuning.tile_cycles}};
  // A copy that breaks into more requests also holds its warp for longer.
  const double requests = (launch.operands[a_operand].request_cost * kernel.tile_m +
                           launch.operands[b_operand].request_cost * kernel.tile_n) /
                          (kernel.tile_m + kernel.tile_n);
  const double copies = stage / kernel.vector_bytes * (1 + tuning.copy_request_share * (requests - 1));
  PricedAction multiply{
      .work = {.matrix_flops = 2 * outputs * kernel.tile_k,
               .fma_ops = (kernel.copy == CopyPath::bulk ? 0 : tuning.copy_ops * copies) +
                          widening_ops(problem) * kernel.tile_n * kernel.tile_k,
               .shared_bytes = fragment_bytes(kernel, problem) + spill_bytes(kernel.registers, kernel.threads, tuning),
               .filled_bytes = stage * kernel.fill_passes,
               .wait = tuning.step_cycles + tuning.instruction_cycles * kernel.instructions +
                       tuning.copy_issue_cycles * requests * stage / line_bytes},
      .takes = operand_buffer};
  multiply.work = multiply.work.plus(kernel.staging);
  // Results go through shared memory, which turns fragments into whole rows. The first leave while the rest are turned.
  const PricedWork convert{.fma_ops = tuning.epilogue_ops * outputs, .shared_bytes = 2 * result};
  PricedAction convert_first{
      .phase = Phase::epilogue, .work = convert.times(tuning.first_result_share), .fills = result_buffer};
  convert_first.work.wait = tuning.epilogue_cycles;
  const PricedAction convert_rest{.phase = Phase::epilogue, .work = convert.times(1 - tuning.first_result_share)};
  PricedAction store{.kind = PricedAction::Kind::store, .phase = Phase::epilogue, .takes = result_buffer};
  store.bytes[c_operand] = result;

  launch.stages[operand_buffer] = kernel.slots;
  launch.stages[result_buffer] = 1;
  std::vector<PricedRole>& roles = launch.roles;
  roles.reserve(4);
  if (kernel.copy == CopyPath::registers) {
    load.fills = multiply.takes = no_buffer;
    multiply.work.wait += tuning.copy_round_cycles * stage / kernel.vector_bytes / kernel.threads;
    const Bytes fullest =
        stage_bytes(std::min<Count>(kernel.tile_m, problem.m), std::min<Count>(kernel.tile_n, problem.n),
                    std::min<Count>(kernel.tile_k, problem.k), problem);
    launch.efficiency.round_trips =
        std::max(tuning.round_trips * fullest / kernel.vector_bytes / kernel.threads / loads_in_a_round, 1.0);
    roles.push_back({{begin, load, multiply, convert_first, convert_rest}, kernel.warps});
  } else if (kernel.copy == CopyPath::threads && tuning.early_copy_share > 0) {
    // The warps start the next copies while the tensor cores finish the step.
    const double early = std::min(tuning.early_copy_share * kernel.early_copy_scale, 1.0);
    const PricedAction finish{.work = multiply.work.times(early)};
    multiply.work = multiply.work.times(1 - early);
    roles.push_back({{begin, load}});
    roles.push_back({{multiply, finish, convert_first, convert_rest}, kernel.warps});
  } else if (kernel.copy == CopyPath::threads) {
    roles.push_back({{begin, load}});
    roles.push_back({{multiply, convert_first, convert_rest}, kernel.warps});
  } else if (kernel.hidden_epilogue) {
    convert_first.takes = accumulator_buffer;
    launch.stages[accumulator_buffer] = 2;
    roles.push_back({{load}});
    roles.push_back({{multiply, {.phase = Phase::epilogue, .fills = accumulator_buffer}}, kernel.warps});
    roles.push_back({{convert_first, convert_rest}, kernel.warps});
  } else {
    roles.push_back({{load}});
    roles.push_back({{begin, multiply, convert_first, convert_rest}, kernel.warps});
  }
  roles.push_back({{store}});
}

}  // namespace

GemmPitches pitches(const GemmProblem& problem) {
  return {bytes_of(a_runs_along_k(problem.layout) ? problem.k : problem.m, problem.dtype),
          bytes_of(b_runs_along_k(problem.layout) ? problem.k : problem.n, problem.dtype),
          bytes_of(problem.n, output_type(problem))};
}

Count stage_bytes(int tile_m, int tile_n, int tile_k, DType type) {
  return bytes_of((Count{tile_m} + tile_n) * tile_k, type);
}

Count stage_bytes(int tile_m, int tile_n, int tile_k, const GemmProblem& problem) {
  return static_cast<Count>(
      std::ceil((a_element_bytes(problem) * tile_m + b_element_bytes(problem) * tile_n) * tile_k));
}

double warp_operand_reads(int tile_m, int tile_n, int warps) {
  double rows = tile_m;
  double columns = tile_n;
  for (int parts = 1; parts < warps; parts *= 2) (rows >= columns ? rows : columns) /= 2;
  return warps * (rows + columns);
}

PricedPlan lower_gemm(const GemmKernel& kernel, const Request<GemmProblem>& request) {
  const GemmProblem& problem = request.problem;
  const Tuning& tuning = request.fitted[kernel.family];
  const Tiling tiling = tiling_of(kernel, problem);
  checked_product("tiles", {tiling.along_m, tiling.along_n, kernel.splits, problem.batch});

  PricedPlan plan{.family = kernel.family,
                  .flops = checked_product("operations", {2, problem.batch, problem.m, problem.n, problem.k})};
  plan.launches.reserve(kernel.splits > 1 ? 2 : 1);
  PricedLaunch& launch = plan.launches.emplace_back(
      PricedLaunch{.block = {kernel.threads, kernel.registers.allocated, kernel.shared_bytes},
                   .cluster_blocks = kernel.cluster.blocks(),
                   .persistent = kernel.persistent,
                   .math = kernel.math.value_or(problem.dtype),
                   .path = kernel.path,
                   .sparse = problem.sparse,
                   .efficiency = tuning.efficiency(),
                   .code_bytes = 1024 * tuning.code_kib,
                   .startup_us = tuning.startup_us});
  launch.block.tensor_columns = std::max(
      kernel.tensor_columns, accumulator_columns(Count{kernel.tile_m} * kernel.tile_n, kernel.path, request.hardware));
  launch.grid = {{tiling.along_m, tiling.along_n, kernel.splits, problem.batch}, kernel.group_m, tiling.steps};
  if (kernel.rasters_along_n) std::swap(launch.grid.extent[0], launch.grid.extent[1]);
  launch.operands = operands_of(kernel, problem, tuning);
  add_roles(kernel, problem, tiling, tuning, launch);

  const Count outputs = problem.batch * problem.m * problem.n;
  plan.compulsory_read_bytes = launch.operands[a_operand].size + launch.operands[b_operand].size;
  plan.compulsory_write_bytes = element_bytes(output_type(problem)) * outputs;
  plan.tile_efficiency =
      1.0 * problem.m / (tiling.along_m * kernel.tile_m) * problem.n / (tiling.along_n * kernel.tile_n);
  plan.schedule = {.tile_m = kernel.tile_m,
                   .tile_n = kernel.tile_n,
                   .tile_k = kernel.tile_k,
                   .stages = kernel.slots,
                   .warps = kernel.threads / warp_threads,
                   .group_m = kernel.rasters_along_n ? std::nullopt : std::optional(kernel.group_m),
                   .cluster = kernel.cluster,
                   .splits = kernel.splits,
                   .persistent = kernel.persistent,
                   .specialize = kernel.copy == CopyPath::bulk,
                   .swizzle = true};
  if (kernel.splits > 1) {
    plan.launches.push_back(reduction_launch(outputs, kernel.splits, output_type(problem), tuning));
    plan.workspace_bytes = plan.main().operands[c_operand].size;
  }
  if (!problem.chain.empty()) fuse_epilogue(request, plan);
  warn_of_spills(kernel.registers, plan);
  return plan;
}

}  // namespace tilecast
