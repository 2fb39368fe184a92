// The kernels that PyTorch 2.11 picks for softmax and the norms, by the length of a row.
#include <algorithm>
#include <bit>
#include <cmath>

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
RowKernel warp_softmax(Count cols) {
  const int padded = static_cast<int>(std::bit_ceil(static_cast<std::uint64_t>(cols)));
  const int lanes = std::min(padded, warp_threads);
  const int rows_in_turn = padded <= small_block ? 2 : 1;
  return {.family = "torch.softmax.warp",
          .block = {small_block, std::max(16 + padded / warp_threads, 32), 0},
          .rows = small_block / lanes * rows_in_turn,
          .padded_cols = padded,
          .special_ops = 2,
          .reduction_steps = 2 * std::log2(lanes) * rows_in_turn};
}

/// A block finds a row's maximum, then its sum, and then writes it. Between the passes the row lies in registers, in
/// shared memory, or in whatever cache still has it.
RowKernel block_softmax(const RowwiseProblem& problem) {
  RowKernel kernel{.block = {large_block, 32, reduction_bytes}, .padded_cols = problem.cols, .special_ops = 3};
  if (const Count held = ceil_div(problem.cols, large_block); held <= most_register_elements) {
    kernel.family = "torch.softmax.registers";
    kernel.block.registers = held <= 6 ? 32 : 40;
    kernel.padded_cols = held * large_block;
    return kernel;
  }
  kernel.rounds = ceil_div(problem.cols, Count{large_block} * packet_elements(problem.dtype));
  const Count shared_bytes = reduction_bytes + problem.cols * facts(problem.dtype).bits / 8;
  if (shared_bytes < static_shared_bytes && rows_are_aligned(problem)) {
    kernel.family = "torch.softmax.shared";
    kernel.block.shared_bytes = shared_bytes;
    kernel.shared_passes = 3;
  } else {
    kernel.family = "torch.softmax.passes";
    kernel.reread_cols = 2.0 * problem.cols;
    kernel.reread_rounds = 2 * kernel.rounds;
  }
  return kernel;
}

/// A block reads a row four elements to a thread, waiting for each access, and then reads it again with its weights.
RowKernel vector_norm(const RowwiseProblem& problem) {
  const bool centres = problem.kernel == ops::layernorm;
  const bool wide = problem.dtype == DType::fp32;
  const Count rounds = ceil_div(problem.cols, Count{small_block} * norm_vector);
  // Only the simplest first pass is unrolled by the compiler, four times.
  const Count first_rounds = wide && !centres ? rounds / 4 + rounds % 4 : rounds;
  return {.family = centres ? "torch.layernorm" : "torch.rmsnorm",
          .block = {small_block, centres && wide ? 39 : 32, 24},
          .padded_cols = round_up(problem.cols, Count{warp_threads} * norm_vector),
          .rounds = 1.0 * first_rounds,
          .reread_cols = 1.0 * problem.cols,
          .reread_rounds = 1.0 * rounds,
          .special_ops = centres ? 1.0 : 0.0};
}

/// Other rows take two launches: one for the moments, and one that applies them.
PricedPlan scalar_norm(const Request<RowwiseProblem>& request) {
  const Count cols = request.problem.cols;
  const auto pass = [&](std::string_view family, int threads, bool writes) {
    return lower_rows({.family = family,
                       .block = {threads, 32, 0},
                       .padded_cols = round_up(cols, warp_threads),
                       .rounds = 1.0 * ceil_div(cols, threads),
                       .special_ops = writes ? 0.0 : 1.0,
                       .writes = writes},
                      request);
  };
  PricedPlan plan = pass("torch.norm.scalar", 256, true);
  PricedOperand& input = plan.launches.front().operands.front();
  input.from_last_launch = true;
  plan.launches.insert(plan.launches.begin(), pass("torch.norm.moments", 512, false).launches.front());
  return plan;
}

}  // namespace

Lowered lower_torch_rowwise(const Request<RowwiseProblem>& request) {
  const RowwiseProblem& problem = request.problem;
  if (auto refusal = require_dtype("torch", problem.dtype, {DType::fp32, DType::fp16, DType::bf16})) return *refusal;
  if (problem.kernel == ops::softmax)
    return lower_rows(problem.cols <= longest_warp_row ? warp_softmax(problem.cols) : block_softmax(problem), request);
  return problem.cols % norm_vector == 0 ? lower_rows(vector_norm(problem), request) : scalar_norm(request);
}

}  // namespace tilecast
