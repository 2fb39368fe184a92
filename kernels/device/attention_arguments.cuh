// Shared by the host and the device.
#pragma once

namespace tilecast {

/// A query sits at key `query + seq_kv - seq_q`, and sees from `behind` keys before that to `ahead` keys after it.
struct AttentionMask {
  int seq_q, seq_kv;
  int behind, ahead;

#ifdef __CUDACC__
  __device__ int first_key(int query) const { return max(query + seq_kv - seq_q - behind, 0); }
  __device__ int end_key(int query) const { return min(max(query + seq_kv - seq_q + ahead + 1, 0), seq_kv); }
#endif
};

/// Q and the output are [batch, heads, seq_q, head_dim]. K and V are [batch, kv_heads, seq_kv, head_dim].
struct AttentionArguments {
  const void* q;
  const void* k;
  const void* v;
  void* out;        ///< with split-KV, one whole fp32 output for each split
  float* log_sums;  ///< with split-KV, log2 of each output row's softmax denominator in each split
  AttentionMask mask;
  int slabs, slab_rows, slabs_per_kv_head;
  int splits;
  float scale_log2;  ///< turns a score into an exponent of two
};

}  // namespace tilecast
