// Shared by the host and the device.
#pragma once

#include "attention_arguments.cuh"

namespace tilecast {

/// The arrays of the backward pass of attention. A gradient has the shape of what it belongs to.
struct BackwardArguments {
  const void* q;
  const void* k;
  const void* v;
  void* out;        ///< of the forward pass
  float* log_sums;  ///< of the forward pass: log2 of each row's softmax denominator
  const void* out_gradient;
  void* q_gradient;
  void* kv_gradients;  ///< that of K, then that of V; with splits, both in fp32 for each split

  float* row_terms;  ///< for each padded row, its log-sum and its sum of `out` times `out_gradient`
  float* q_sums;     ///< the gradient of Q in fp32, for each padded row, in the order of `q_sum_index`
  AttentionMask mask;
  int kv_heads;     ///< in the whole batch
  int group;        ///< query heads of a KV head
  int padded_rows;  ///< of a head: `seq_q` in whole tiles
  int splits;
  float scale, scale_log2;
};

}  // namespace tilecast
