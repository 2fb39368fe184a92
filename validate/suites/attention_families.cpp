#include "validate/suites/families.hpp"
#include "validate/suites/shapes.hpp"

namespace tilecast {

Extent attention_extent(const Problem& problem) {
  return {4.0 * problem.batch * problem.heads * problem.seq_q * problem.seq_kv * problem.head_dim,
          2.0 * problem.batch * problem.head_dim * (problem.heads * problem.seq_q + problem.kv_heads * problem.seq_kv)};
}

std::vector<SuiteFamily> attention_families() {
  using enum Kernel;
  return {
      {flash_attn,
       "fa2",
       no_schedule,
       attention_extent,
       3e12,
       {{"forward", 5, 40, attention_prefill},
        {"decode", 3, 20, attention_decode},
        {"warm", 0, 6, attention_prefill, warm_cache},
        {"sustained", 0, 2, attention_prefill, sustained_load}}},
      {flash_attn,
       "cudnn",
       no_schedule,
       attention_extent,
       3e12,
       {{"forward", 2, 20, attention_prefill},
        {"decode", 1, 10, attention_decode},
        {"sustained", 0, 2, attention_prefill, sustained_load}}},
      {flash_attn, "triton", triton_attention_schedule, attention_extent, 6e11, {{"tiles", 2, 20, tiled_attention}}},
      {flash_attn,
       "unfused",
       unfused_schedule,
       attention_extent,
       2e11,
       {{"forward", 4, 75, attention_prefill},
        {"ragged", 1, 22, attention_ragged},
        {"decode", 1, 12, attention_decode},
        {"warm", 0, 6, attention_prefill, warm_cache}}},
      {flash_attn,
       "mma",
       mma_attention_schedule,
       attention_extent,
       1e12,
       {{"forward", 5, 70, attention_prefill},
        {"ragged", 2, 28, attention_ragged},
        {"decode", 3, 30, attention_decode},
        {"warm", 1, 6, attention_prefill, warm_cache},
        {"sustained", 0, 2, attention_prefill, sustained_load}}},
  };
}

}  // namespace tilecast
