#include "validate/suites/shapes.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

// Draws are made in statements or in braces, never in the arguments of one call, whose order the compiler may choose.
namespace tilecast {
namespace {

constexpr Count least_side = 64;
constexpr Count most_side = 16384;

struct Transformer {
  Count hidden;
  Count qkv;  ///< the three attention projections together
  Count feed_forward;
  Count vocabulary;
};

constexpr std::array transformers{
    Transformer{768, 2304, 3072, 50304},      // GPT-2
    Transformer{1024, 3072, 4096, 30528},     // BERT-large
    Transformer{2048, 3072, 8192, 128256},    // Llama 3.2 1B
    Transformer{3584, 4608, 18944, 152064},   // Qwen2 7B
    Transformer{4096, 12288, 11008, 32000},   // Llama 2 7B
    Transformer{4096, 6144, 14336, 128256},   // Llama 3 8B
    Transformer{5120, 15360, 13824, 32000},   // Llama 2 13B
    Transformer{7168, 24576, 2048, 129280},   // DeepSeek-V3, with one expert
    Transformer{8192, 10240, 28672, 128256},  // Llama 3 70B
    Transformer{12288, 36864, 49152, 50304},  // GPT-3
};

/// Query heads and KV heads.
constexpr std::array<std::pair<Count, Count>, 9> head_counts{
    {{8, 1}, {8, 8}, {12, 12}, {16, 16}, {28, 4}, {32, 8}, {32, 32}, {40, 40}, {64, 8}}};

DType half_type(Random& random) { return random.chance(65) ? DType::bf16 : DType::fp16; }

Problem projection(Random& random, Count tokens) {
  const auto [hidden, qkv, feed_forward, vocabulary] = random.pick(transformers);
  const auto [n, k] = random.pick<std::pair<Count, Count>>({{qkv, hidden},
                                                            {hidden, hidden},
                                                            {feed_forward, hidden},
                                                            {2 * feed_forward, hidden},
                                                            {hidden, feed_forward},
                                                            {vocabulary, hidden}});
  return {.dtype = half_type(random), .m = tokens, .n = n, .k = k};
}

Problem with_sides(Random& random, Count least, Count most, Count unit) {
  const auto side = [&] { return random.scale_free(least, most, unit); };
  return {.dtype = half_type(random), .m = side(), .n = side(), .k = side()};
}

Problem attention(Random& random, std::initializer_list<Count> batches) {
  const auto [heads, kv_heads] = random.pick(head_counts);
  return {.kernel = Kernel::flash_attn,
          .dtype = half_type(random),
          .batch = random.pick(batches),
          .heads = heads,
          .kv_heads = kv_heads,
          .head_dim = random.pick({64, 64, 80, 96, 128, 128, 128, 256})};
}

/// Lengths come as powers of two, as multiples of 64, and as anything.
Count tokens(Random& random, Count most) {
  const Count unit = random.pick({0, 1, 1, 64, 64});
  const Count length = random.scale_free(128, most, std::max<Count>(unit, 1));
  return unit > 0 ? length : static_cast<Count>(std::bit_ceil(static_cast<std::uint64_t>(length)));
}

}  // namespace

Problem llm_prefill(Random& random) {
  return projection(random, random.pick({128, 192, 256, 384, 512, 768, 1024, 1536, 2048, 3072, 4096, 8192, 16384}));
}

Problem llm_decode(Random& random) { return projection(random, random.pick({1, 2, 4, 8, 16, 24, 32, 48, 64, 96})); }

Problem aligned_gemm(Random& random) {
  Problem problem = with_sides(random, least_side, most_side, random.pick({8, 16, 64, 128}));
  problem.layout = random.pick({Layout::nt, Layout::nt, Layout::nn, Layout::tn});
  return problem;
}

Problem unaligned_gemm(Random& random) {
  Problem problem = with_sides(random, least_side, most_side, random.pick({1, 1, 2, 4}));
  problem.layout = random.pick({Layout::nt, Layout::nn});
  return problem.m % 8 == 0 && problem.n % 8 == 0 && problem.k % 8 == 0 ? unaligned_gemm(random) : problem;
}

Problem batched_gemm(Random& random) {
  Problem problem = with_sides(random, 32, 4096, 32);
  problem.batch = random.scale_free(2, 256);
  problem.layout = random.pick({Layout::nt, Layout::nn});
  return problem;
}

Problem square_gemm(Random& random) {
  const Count side = random.chance(85) ? 32 * random.between(4, 128) : 256 * random.between(17, 40);
  return {.m = side, .n = side, .k = side, .layout = Layout::nn};
}

Problem typed_gemm(Random& random, DType dtype) {
  const bool from_a_model = random.chance(33);
  Problem problem = from_a_model ? projection(random, random.scale_free(32, most_side, 32))
                                 : with_sides(random, least_side, most_side, 64);
  problem.dtype = dtype;
  if (!from_a_model && facts(dtype).bits > 8) problem.layout = random.pick({Layout::nt, Layout::nn});
  return problem;
}

Problem tiny_gemm(Random& random) {
  Problem problem = with_sides(random, 1, 200, 1);
  problem.layout = random.pick({Layout::nn, Layout::nt, Layout::tn, Layout::tt});
  return problem;
}

Problem tiled_gemm(Random& random) {
  return {.m = random.scale_free(16, 10240, 16),
          .n = random.scale_free(256, 14336, 16),
          .k = random.scale_free(256, 14336, 128)};
}

Problem attention_prefill(Random& random) {
  Problem problem = attention(random, {1, 2, 3, 4, 8, 16, 32});
  problem.seq_q = problem.seq_kv = tokens(random, 16384);
  problem.causal = random.chance(50);
  return problem;
}

Problem attention_decode(Random& random) {
  Problem problem = attention(random, {1, 2, 4, 8, 16, 32, 64, 128});
  problem.seq_kv = tokens(random, 32768);
  return problem;
}

Problem attention_ragged(Random& random) {
  Problem problem = attention(random, {1, 2, 3, 4, 8});
  problem.seq_kv = random.scale_free(16, 8192);
  problem.seq_q = random.chance(50) ? problem.seq_kv : random.scale_free(2, problem.seq_kv);
  problem.causal = random.chance(75);
  if (problem.causal && random.chance(60)) problem.window = random.scale_free(8, problem.seq_kv);
  return problem;
}

Problem tiled_attention(Random& random) {
  const Count heads = random.pick({8, 12, 16, 32});
  const Count length = random.pick({512, 1024, 1536, 2048, 4096});
  return {.kernel = Kernel::flash_attn,
          .batch = random.pick({1, 2, 4, 8}),
          .heads = heads,
          .kv_heads = heads,
          .seq_q = length,
          .seq_kv = length,
          .head_dim = random.pick({64, 128}),
          .causal = random.chance(50)};
}

}  // namespace tilecast
