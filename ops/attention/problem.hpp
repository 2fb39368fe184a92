#pragma once

#include <optional>

#include "base/dtype.hpp"
#include "base/units.hpp"
#include "ops/kernel.hpp"

namespace tilecast {

namespace ops {
inline constexpr Kernel flash_attn{"flash_attn"};
inline constexpr Kernel flash_attn_bwd{"flash_attn_bwd"};
}  // namespace ops

/// softmax(Q K^T) V, for each head of a batch of sequences. The kernel says which pass.
struct AttentionProblem {
  Kernel kernel = ops::flash_attn;
  DType dtype = DType::bf16;
  std::optional<DType> out_dtype;  ///< `facts(dtype).product` if left out
  std::optional<DType> kv_dtype;   ///< `dtype` if left out
  Count batch = 1;
  Count heads = 1;
  Count kv_heads = 1;
  Count seq_q = 1;
  Count seq_kv = 1;
  Count head_dim = 1;
  std::optional<Count> value_dim;  ///< `head_dim` if left out
  std::optional<bool> latent;      ///< a value is the first part of its key; see ops/attention/widths.hpp
  bool causal = false;
  Count window = 0;                ///< a query sees this many of its latest keys; 0 for all of them
  std::optional<Count> page_size;  ///< keys in each page of the KV cache, if it is paged
  std::optional<bool> append_kv;   ///< the call first writes the queries' own keys and values to the cache
};

constexpr DType output_type(const AttentionProblem& problem) {
  return problem.out_dtype.value_or(facts(problem.dtype).product);
}

}  // namespace tilecast
