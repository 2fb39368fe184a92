// Shared by the host and the device.
#pragma once

#include "attention_arguments.cuh"
#include "tensor_map.cuh"

namespace tilecast {

/// Every map is [slab or KV head, row, head_dim], but for fp8 that of V is [KV head, head_dim, key].
struct WgmmaAttentionArguments {
  TensorMap q, k, v, out;
  unsigned* tickets;  ///< counts the spans that have been started, and is back at 0 when a launch ends
  AttentionMask mask;
  unsigned all_spans, slab_spans, section_slabs, slabs_per_kv_head;
  float scale_log2;  ///< turns a score into an exponent of two
};

}  // namespace tilecast
