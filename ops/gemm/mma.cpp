#include "ops/gemm/mma.hpp"

#include <algorithm>
#include <utility>

// Our tiled GEMM with `mma.sync` and `ldmatrix`, which can split k.
namespace tilecast {
namespace {

/// The loads of a warp's fragments of one operand, for a slice of 32 bytes. Without a swizzle, the eight rows of a
/// matrix start in the same banks.
Work fragment_loads(int warp_side, int row_elements, bool along_k, bool swizzle, DType type) {
  constexpr double matrix_rows = 8;
  const double fragments = warp_side / 16.0;
  const double conflicts = std::clamp(element_bytes(type) * row_elements * matrix_rows / line_bytes, 1.0, matrix_rows);
  // `ldmatrix` transposes only 16-bit elements, so words are loaded one by one, from four rows.
  if (type == DType::tf32 && !along_k) return shared_accesses(4 * fragments, swizzle ? 1 : std::min(conflicts, 4.0));
  return shared_accesses(fragments, 4 * (swizzle ? 1 : conflicts));
}

/// Four lanes hold the rows of a window. Two trades leave each with a pair of results for a block of 16x16.
Action pooled_store(const GemmFrame& frame, double accumulators, const CompiledCode& code) {
  constexpr int side = 16;
  const bool vectors = frame.problem.n % 4 == 0;
  Access target = frame.c();
  target.width_bytes = whole_bytes(frame.stored_type()) * (vectors ? 2 : 1);
  target.request = {side / pool_window, side};
  target.passes = vectors ? 1 : 2;
  return {.work = code("pooled_result", accumulators) + Work{.shuffles = accumulators / 2 + accumulators / 4},
          .stores = {std::move(target)}};
}

/// What the assembler makes do with, as its reports show. That may let in one block more than it
/// was asked for.
int used_registers(const GemmFrame& frame, const GemmGeometry& block) {
  constexpr int data_for_an_address = 8;  // hand-set
  constexpr int spare = 30;               // hand-set
  if (block.copy_bytes < widest_access_bytes) return block.register_cap;
  const int data = gemm_data_registers(OwnGemm::mma, block.warp_m, block.warp_n);
  return std::min(block.register_cap,
                  data + data / data_for_an_address + spare + static_cast<int>(copies_in_a_step(frame, block)));
}

}  // namespace

// The last copies of a step go out just before its last slice.
void add_mma_loop(const GemmFrame& frame, const GemmTiling& tiling, const GemmGeometry& block, StageCopies copies,
                  const InstructionCounts& counts, Launch& launch) {
  const CompiledCode& code = counts["gemm_mma"];
  const GemmProblem& problem = frame.problem;
  const auto loads = [&](int warp_side, int tile_side, bool along_k) {
    return fragment_loads(warp_side, along_k ? tiling.tile_k : tile_side, along_k, tiling.swizzle, problem.dtype);
  };
  const Work slice = loads(block.warp_m, tiling.tile_m, !a_transposed(problem.layout)) +
                     loads(block.warp_n, tiling.tile_n, b_transposed(problem.layout)) + code("slice") +
                     mma_work(problem.dtype, 1.0 * block.warp_m * block.warp_n / warp_threads / 4);
  add_stage_loads(std::move(copies.operands), tiling.stages, block, copies.copies,
                  (mma_slices(frame) - 1) * slice + copies.work, code, launch);
  Role& role = launch.roles.front();
  role.prologue.push_back(
      {.work = code(block.copy_bytes >= 4 ? "copy" : "narrow_copy", steps_ahead(frame, tiling) * copies.copies)});
  role.loop.push_back({.work = slice});
}

void add_mma_results(const GemmFrame& frame, const GemmGeometry& block, const InstructionCounts& counts, Plan& plan) {
  const CompiledCode& code = counts["gemm_mma"];
  const double accumulators = 1.0 * block.warp_m * block.warp_n / warp_threads;
  Role& role = plan.launches.front().roles.front();
  frame.add_chain(accumulators, block.warp_n / 4.0, role.warps, role.epilogue);
  role.epilogue.push_back(
      frame.splits == 1 && has_pool(frame.problem.chain)
          ? pooled_store(frame, accumulators, code)
          : fragment_store(frame.c(), frame.stored_type(), accumulators, frame.problem.n % 4 == 0, code));
  if (frame.splits > 1) frame.add_reduction(Summing::in_few_registers, counts, plan);
}

Plan mma_plan(const GemmProblem& problem, const GemmTiling& tiling, const InstructionCounts& counts) {
  const GemmGeometry block = gemm_geometry(OwnGemm::mma, problem, tiling);
  const GemmFrame frame = frame_of(problem, tiling);
  Plan plan = frame.plan("gemm_mma");
  set_block(block, plan.launches.front());
  plan.launches.front().registers = used_registers(frame, block);
  StageCopies copies{
      {frame.a(AccessInstruction::cp_async, block.copy_bytes), frame.b(AccessInstruction::cp_async, block.copy_bytes)},
      copies_in_a_step(frame, block)};
  add_mma_loop(frame, tiling, block, std::move(copies), counts, plan.launches.front());
  add_mma_results(frame, block, counts, plan);
  return plan;
}

Lowered lower_mma_gemm(const Request<GemmProblem>& request) {
  return lower_own_gemm(OwnGemm::mma, "mma", mma_plan, request);
}

ScheduleSpace mma_gemm_space(const Request<GemmProblem>& request) {
  ScheduleSpace space = tiled_gemm_space(request.problem, step_depths(request.problem));
  space.give(loop_splits(loop_of(request.problem), request.hardware));
  return space;
}

}  // namespace tilecast
