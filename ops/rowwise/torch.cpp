// The kernels that PyTorch 2.11 picks for softmax and the norms, by the length of a row.
#include <algorithm>
#include <bit>

#include "ops/rowwise/geometry.hpp"
#include "ops/rowwise/lowering.hpp"
#include "ops/rowwise/operator.hpp"

namespace tilecast {
namespace {

constexpr int small_block = 128;
constexpr int large_block = 1024;
constexpr int longest_warp_row = 2048;
constexpr int most_register_elements = 9;  // of a thread in a large block
constexpr int static_shared_bytes = 48 << 10;
constexpr int reduction_bytes = 128;
constexpr int norm_vector = 4;  // elements

/// A warp, or a part of one, keeps a row in registers, padded to a power of two.
Lowered warp_softmax(const Request<RowwiseProblem>& request) {
  const int padded = static_cast<int>(std::bit_ceil(static_cast<std::uint64_t>(request.problem.cols)));
  const int lanes = std::min(padded, warp_threads);
  const RowKernel kernel{.code = "torch_softmax_warp",
                         .block = {small_block, std::max(16 + padded / warp_threads, 32), 0},
                         .rows = small_block / lanes * (padded <= small_block ? 2 : 1),
                         .lanes = lanes,
                         .in_flight = padded / lanes,
                         .later_in_flight = padded / lanes,
                         .reductions = 2,
                         .special_ops = 3};
  return lower_rows("torch.softmax.warp", {kernel}, request);
}

/// A block finds a row's maximum, then its sum, and then writes it. Between the passes the row lies in registers, in
/// shared memory, or in whatever cache still has it.
Lowered block_softmax(const Request<RowwiseProblem>& request) {
  const RowwiseProblem& problem = request.problem;
  RowKernel kernel{
      .block = {large_block, 32, reduction_bytes}, .lanes = large_block, .reductions = 2, .special_ops = 4};
  if (const Count held = ceil_div(problem.cols, large_block); held <= most_register_elements) {
    kernel.code = "torch_softmax_registers";
    kernel.block.registers = held <= 6 ? 32 : 40;
    kernel.in_flight = kernel.later_in_flight = static_cast<int>(held);
    return lower_rows("torch.softmax.registers", {kernel}, request);
  }
  kernel.vector = packet_elements(problem.dtype);
  kernel.passes = 3;
  const Count shared_bytes = reduction_bytes + problem.cols * facts(problem.dtype).bits / 8;
  if (shared_bytes < static_shared_bytes && rows_are_aligned(problem)) {
    kernel.code = "torch_softmax_shared";
    kernel.block.shared_bytes = shared_bytes;
    kernel.kept = RowStore::shared;
    return lower_rows("torch.softmax.shared", {kernel}, request);
  }
  kernel.code = "torch_softmax_passes";
  kernel.kept = RowStore::global;
  kernel.leftover_vector = 1;
  return lower_rows("torch.softmax.passes", {kernel}, request);
}

/// A block reads a row four elements to a thread, waiting for each access, and then reads it again with its weights.
Lowered vector_norm(const Request<RowwiseProblem>& request) {
  const bool centres = request.problem.kernel == ops::layernorm;
  const bool wide = request.problem.dtype == DType::fp32;
  // Only the simplest first pass is unrolled by the compiler, four times.
  constexpr int unrolled = 4;
  const bool unrolls = wide && !centres && request.problem.cols >= Count{unrolled} * small_block * norm_vector;
  const RowKernel kernel{.code = centres ? "torch_layernorm" : "torch_rmsnorm",
                         .block = {small_block, centres && wide ? 39 : 32, 24},
                         .lanes = small_block,
                         .vector = norm_vector,
                         .in_flight = unrolls ? unrolled : 1,
                         .leftover_vector = unrolls ? norm_vector : 0,
                         .kept = RowStore::global,
                         .special_ops = centres ? 1.0 : 0.0};
  return lower_rows(centres ? "torch.layernorm" : "torch.rmsnorm", {kernel}, request);
}

/// Other rows take two launches: one for the moments, and one that applies them.
Lowered scalar_norm(const Request<RowwiseProblem>& request) {
  const RowKernel moments{.code = "torch_norm_moments",
                          .block = {512, 32, 0},
                          .lanes = 512,
                          .passes = 1,
                          .special_ops = 1,
                          .writes = false};
  const RowKernel applying{
      .code = "torch_norm_scalar", .block = {256, 32, 0}, .lanes = 256, .passes = 1, .reductions = 0};
  return lower_rows("torch.norm.scalar", {moments, applying}, request);
}

}  // namespace

Lowered lower_torch_rowwise(const Request<RowwiseProblem>& request) {
  const RowwiseProblem& problem = request.problem;
  if (auto refusal = require_dtype("torch", problem.dtype, {DType::fp32, DType::fp16, DType::bf16})) return *refusal;
  if (problem.kernel == ops::softmax)
    return problem.cols <= longest_warp_row ? warp_softmax(request) : block_softmax(request);
  return problem.cols % norm_vector == 0 ? vector_norm(request) : scalar_norm(request);
}

}  // namespace tilecast
