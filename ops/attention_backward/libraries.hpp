#pragma once

#include <optional>
#include <string_view>

#include "ops/attention_backward/lowering.hpp"
#include "ops/gemm/lowering.hpp"

// What the libraries' backward passes share.
namespace tilecast {

inline constexpr int largest_backward_head_dim = 256;
inline constexpr int working_warps = 8;
inline constexpr int backward_spare_registers = 40;  // hand-set

/// Each matmul is shared out among the `parts` (warps, or groups of them), which read both of its operands.
void share_matmuls(BackwardKernel& kernel, int parts);

/// Of a working thread: its share of the gradients of K and V, and of the scores and their gradients.
double result_registers(const BackwardKernel& kernel);

/// Refuses what neither FlashAttention-2 nor cuDNN can run.
std::optional<Refusal> library_refusal(std::string_view impl, const Request<AttentionProblem>& request);

/// FlashAttention-2's kernel, which also stands for cuDNN's before Hopper.
BackwardKernel fa2_backward_kernel(const Request<AttentionProblem>& request);

}  // namespace tilecast
