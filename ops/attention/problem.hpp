#pragma once

#include <optional>
#include <vector>

#include "base/dtype.hpp"
#include "base/units.hpp"
#include "ops/kernel.hpp"

namespace tilecast {

namespace ops {
inline constexpr Kernel flash_attn{"flash_attn"};
inline constexpr Kernel flash_attn_bwd{"flash_attn_bwd"};
}  // namespace ops

/// So many sequences in a row that have one length.
struct LengthRun {
  Count sequences = 1;
  Count length = 1;

  bool operator==(const LengthRun&) const = default;
};

using Lengths = std::vector<LengthRun>;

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
  bool append_kv = false;          ///< the call first writes the queries' own keys and values to the cache
  bool softcap = false;            ///< a tanh limits the scores
  bool sinks = false;              ///< each head has one more score, which weighs no value

  // Of a ragged batch. Then `batch` counts its sequences, and `seq_q` and `seq_kv` are the longest.
  Lengths q_lens;
  Lengths kv_lens;
};

constexpr bool is_ragged(const AttentionProblem& problem) { return !problem.q_lens.empty(); }

constexpr DType output_type(const AttentionProblem& problem) {
  return problem.out_dtype.value_or(facts(problem.dtype).product);
}

}  // namespace tilecast
