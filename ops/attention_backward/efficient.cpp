#include <algorithm>

#include "ops/attention/efficient.hpp"
#include "ops/attention_backward/libraries.hpp"

// The backward pass of PyTorch's memory-efficient attention. Its tiles are those of pytorch/pytorch.
namespace tilecast {
namespace {

/// Each matmul is a GEMM of its own, which fetches both its operands again. The gradients of K and V stay in registers
/// only in fp16, and if they are no wider than the tile is tall.
BackwardKernel efficient_backward_kernel(const Request<AttentionProblem>& request) {
  const AttentionProblem& problem = request.problem;
  const auto head_dim = static_cast<int>(round_up(problem.head_dim, efficient_warp_side));
  const auto value_dim = static_cast<int>(round_up(value_width(problem), efficient_warp_side));
  const bool half = problem.dtype == DType::fp16;
  const int tile_m = request.pinned.tile_m.value_or(half && std::max(head_dim, value_dim) > 64 ? 128 : 64);
  const int tile_n = request.pinned.tile_n.value_or(64);
  const int warps = efficient_warps(tile_m, tile_n);
  const auto element = static_cast<Count>(element_bytes(problem.dtype));
  BackwardKernel kernel{
      .family = "fa2.backward",
      .code = "fa2_backward",
      .tile_m = tile_m,
      .tile_n = tile_n,
      .head_dim = head_dim,
      .value_dim = value_dim,
      .slots = 1,
      .warps = warps,
      .path = std::get<MatrixPath>(fastest_path(problem.dtype, request.hardware)),
      .threads = warps * warp_threads,
      .shared_bytes = 2 * element * (Count{tile_m} * tile_n + (Count{tile_m} + tile_n) * efficient_warp_side)};
  share_matmuls(kernel, warps);
  kernel.operand_reads += 2.0 * (1.0 * tile_m * (head_dim + value_dim) + 1.0 * tile_n * (2 * head_dim + value_dim));
  double results = result_registers(kernel);
  if (!half || std::max(head_dim, value_dim) > tile_m) {
    const double gradients = 1.0 * tile_n * (head_dim + value_dim);
    kernel.operand_reads += 2 * gradients * register_bytes / element;
    results -= gradients / kernel.threads;
  }
  kernel.registers = {1.0 * request.hardware.sm.max_registers_per_thread, results + backward_spare_registers};
  return kernel;
}

}  // namespace

Lowered lower_efficient_backward(const Request<AttentionProblem>& request) {
  if (auto refusal = require_efficient_attention(request)) return *refusal;
  if (auto refusal = require_head_dim("efficient", request.problem, widest_efficient_head)) return *refusal;
  if (is_latent(request.problem)) return unsupported("efficient needs values of their own; give --latent off");
  return lower_backward(efficient_backward_kernel(request), request);
}

}  // namespace tilecast
