#include <algorithm>
#include <cmath>
#include <utility>

#include "ops/conv/own.hpp"
#include "ops/gemm/mma.hpp"

// Our `mma` GEMM with the rows of A gathered from the image.
namespace tilecast {
namespace {

Access gathered_tile(const ConvProblem& conv, const GemmFrame& frame, int copy_bytes, double inside, Plan& plan) {
  Access access = frame.a(AccessInstruction::cp_async, copy_bytes);
  gather_from_image(conv, frame.problem.m, inside, access, plan);
  const int row_lanes = frame.tile_k * whole_bytes(conv.dtype) / chunk_bytes;
  access.request = {warp_threads / row_lanes, frame.tile_k * copy_bytes / chunk_bytes};
  return access;
}

// A thread has a chunk of each of its rows, and copies it in pieces if the channels are not aligned. For each piece it
// finds the filter's tap, in one chain of instructions, and then tests each row against the image's edges.
Lowered lower_implicit(const GemmTiling& tiling, const Request<ConvProblem>& request) {
  const ConvProblem& conv = request.problem;
  const InstructionCounts& counts = request.fitted.counted;
  const CompiledCode& code = counts["conv_implicit"];
  const GemmProblem matmul = as_gemm(conv);
  const GemmFrame frame = frame_of(matmul, tiling);
  const GemmGeometry block = implicit_geometry(conv, tiling);
  Plan plan = frame.plan("conv_implicit");
  plan.arrays.front() = image_array("image", conv);
  Launch& launch = plan.launches.front();
  set_block(block, launch);
  Role& role = launch.roles.front();

  const int pieces = chunk_bytes / block.copy_bytes;
  const double rows = gathered_rows(conv.dtype, tiling);
  const double copies_a_row = 1.0 * tiling.tile_k * whole_bytes(conv.dtype) / block.copy_bytes / block.threads;
  const double within_k = 1.0 * matmul.k / (frame.steps() * tiling.splits * tiling.tile_k);
  StageCopies copies{{frame.b(AccessInstruction::cp_async, block.copy_bytes)}, tiling.tile_n * copies_a_row};
  Work gathering = code("piece", pieces > 1 ? pieces : 0);
  if (pieces > 1) role.loop.push_back({.work = gathering + Work{.chains = 1}});
  if (block.copy_bytes >= register_bytes) {
    Access image = gathered_tile(conv, frame, block.copy_bytes, share_in_the_image(conv) * within_k, plan);
    // Whole chunks are shared out among the slices that copy, each of which needs the tap.
    const double taps = pieces > 1 ? 0 : std::min(mma_slices(frame) - 1, rows);
    const Work finding = code("tap", taps) + code("row", pieces * rows);
    copies.work =
        finding + zero_fills((tiling.tile_m - image.box.front().size * image.passes) * copies_a_row, block.copy_bytes);
    copies.operands.insert(copies.operands.begin(), std::move(image));
    gathering = gathering + finding;
  } else {
    // It waits for each piece, but past the end of the sum it loads nothing.
    Access image = gathered_tile(conv, frame, block.copy_bytes, share_in_the_image(conv), plan);
    image.instruction = AccessInstruction::plain;
    Side& columns = image.box.back();
    columns.size /= pieces;
    columns.at.times[Affine::i] = columns.size;
    const Work piece = code("narrow_row", rows) + shared_accesses(rows, 1) + Work{.chains = rows};
    role.loop.push_back({.loads = {std::move(image)}, .work = 1 / within_k * piece, .repeat = pieces * within_k});
    gathering = gathering + pieces * piece;
  }
  add_mma_loop(frame, tiling, block, std::move(copies), counts, launch);
  Work& start = role.prologue.back().work;
  start = start + code("place", rows) + steps_ahead(frame, tiling) * gathering;
  add_mma_results(frame, block, counts, plan);
  return priced(std::move(plan), tensor_conv_notes(frame, tiling, implicit_data_registers(conv, tiling)), request);
}

}  // namespace

Lowered lower_implicit_conv(const Request<ConvProblem>& request) {
  return lower_own_conv({OwnConv::implicit, "implicit", tensor_conv_candidates, lower_implicit}, request);
}

}  // namespace tilecast
