#include <algorithm>
#include <array>

#include "ops/attention_backward/libraries.hpp"

// FlashAttention-2's backward pass, as PyTorch calls it. Its tiles are those of Dao-AILab/flash-attention.
namespace tilecast {
namespace {

struct Fa2Build {
  int head_dim;
  int tile_m;
  int tile_n;
  bool values_in_registers = false;
  int query_slots = 2;

  /// The tiles of Q, of the output's gradient, of K and of V, and the weights with their gradients. Those take V's
  /// place if it is in registers.
  Count shared_bytes() const {
    const Count keys = Count{tile_n} * head_dim;
    const Count weights = Count{2} * tile_m * tile_n;
    return 2 * (Count{query_slots + 1} * tile_m * head_dim + keys +
                (values_in_registers ? std::max(keys, weights) : keys + weights));
  }
};

// A head size gets the first that the GPU has the shared memory for.
constexpr auto fa2_builds = std::to_array<Fa2Build>({
    {32, 128, 128, true},
    {64, 128, 128},
    {64, 64, 128, true},
    {96, 64, 128, true},
    {128, 64, 128},
    {128, 64, 64, true},
    {192, 64, 64},
    {192, 64, 64, true, 1},
    {256, 64, 64},
    {256, 64, 64, false, 1},
    {256, 64, 32, true, 1},
});

/// On a GPU with less shared memory than any that the library knows, its smallest tile shrinks further.
Fa2Build fa2_build(int head_dim, const SharedSpec& shared) {
  Fa2Build build{};
  for (const Fa2Build& entry : fa2_builds) {
    if (entry.head_dim != head_dim) continue;
    build = entry;
    if (build.shared_bytes() <= shared.max_block_bytes) break;
  }
  while (build.tile_n > mma_rows && build.shared_bytes() > shared.max_block_bytes)
    (build.tile_m >= build.tile_n ? build.tile_m : build.tile_n) /= 2;
  return build;
}

}  // namespace

BackwardKernel fa2_backward_kernel(const Request<AttentionProblem>& request) {
  const Count dim = request.problem.head_dim;
  const auto head_dim = static_cast<int>(round_up(dim, dim <= 128 ? 32 : 64));
  Fa2Build build = fa2_build(head_dim, request.hardware.shared);
  build.tile_m = request.pinned.tile_m.value_or(build.tile_m);
  build.tile_n = request.pinned.tile_n.value_or(build.tile_n);
  const RowPass rows_of_a_tile{working_warps, std::max(build.tile_m * head_dim / (working_warps * warp_threads), 1)};
  BackwardKernel kernel{.family = "fa2.backward",
                        .code = "fa2_backward",
                        .tile_m = build.tile_m,
                        .tile_n = build.tile_n,
                        .head_dim = head_dim,
                        .value_dim = head_dim,
                        .slots = build.query_slots,
                        .pads_sums = true,
                        .preparing = rows_of_a_tile,
                        .rounding = rows_of_a_tile,
                        .summing = {4, 4},
                        .threads = working_warps * warp_threads};
  share_matmuls(kernel, working_warps);
  if (build.values_in_registers)
    kernel.operand_reads -= warp_operand_reads(kernel.tile_m, kernel.tile_n, working_warps) * head_dim / 2;
  kernel.shared_bytes = build.shared_bytes();
  kernel.registers = {1.0 * request.hardware.sm.max_registers_per_thread,
                      result_registers(kernel) + backward_spare_registers};
  return kernel;
}

Lowered lower_fa2_backward(const Request<AttentionProblem>& request) {
  if (auto refusal = library_refusal("fa2", request)) return *refusal;
  BackwardKernel kernel = fa2_backward_kernel(request);
  kernel.copies_inputs = true;
  return lower_backward(kernel, request);
}

}  // namespace tilecast
