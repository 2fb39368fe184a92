#pragma once

#include <string_view>

#include "ops/attention/lowering.hpp"
#include "ops/attention_backward/implementations.hpp"

// The backward pass of attention. It has four matmuls: the gradients of the weights, of V, of Q and of K. A fused
// kernel adds a fifth, since it makes the scores again.
namespace tilecast {

/// A fused backward kernel, as an implementation has built it. A tile is `tile_n` keys, and a step `tile_m` queries.
struct BackwardKernel {
  std::string_view family;
  std::string_view passes;      ///< the family of the launches before and after the main one
  std::string_view group_sums;  ///< and of those that add up the heads of a KV head, unless it `walks_group`
  int tile_m = 0;
  int tile_n = 0;
  int head_dim = 0;  ///< as compiled, which may be more than the problem's
  int value_dim = 0;
  int slots = 2;
  int warps = 8;  ///< that multiply
  int splits = 1;
  MatrixPath path = MatrixPath::mma;
  bool producer = false;  ///< warps of their own drive a copy engine
  bool persistent = false;
  bool walks_group = false;  ///< a tile goes through all the query heads of its KV head, rather than one
  bool pads_sums = false;    ///< the fp32 gradient of Q has the compiled head size
  double step_depth = 0;     ///< the head sizes of a step's matmuls added up, repeats and padding included
  double operand_reads = 0;  ///< elements that the warps read from and write to shared memory in a step
  int threads = 0;
  Count shared_bytes = 0;
  Registers registers;
};

/// A launch that streams through arrays, and does little to each element.
struct Pass {
  Bytes cold = 0;   ///< read, and not touched by the launches just before
  Bytes fresh = 0;  ///< read, and written by the launch before
  Bytes written = 0;
};

PricedLaunch pass_launch(const Pass& pass, const Tuning& tuning);

/// Of the forward pass's output, or of its gradient.
Bytes output_bytes(const AttentionProblem& problem);

/// Sets the useful operations, and the bytes of Q, K, V and the output's gradient and of the three results. Throws an
/// InputError if there are too many operations.
void set_backward_amounts(const AttentionProblem& problem, PricedPlan& plan);

/// The plan of a kernel, with the launches that prepare and round the gradient of Q, and those that add up the parts of
/// the gradients of K and V.
PricedPlan lower_backward(const BackwardKernel& kernel, const Request<AttentionProblem>& request);

}  // namespace tilecast
