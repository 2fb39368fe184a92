#include "ops/attention/shapes.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "ops/attention/ragged.hpp"
#include "ops/suite.hpp"

// Draws are made in statements or in braces, never in the arguments of one call, whose order the compiler may choose.
namespace tilecast {
namespace {

/// Query heads and KV heads.
constexpr std::array<std::pair<Count, Count>, 9> head_counts{
    {{8, 1}, {8, 8}, {12, 12}, {16, 16}, {28, 4}, {32, 8}, {32, 32}, {40, 40}, {64, 8}}};

AttentionProblem attention(Random& random, std::initializer_list<Count> batches) {
  const auto [heads, kv_heads] = random.pick(head_counts);
  return {.dtype = half_type(random),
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

/// With the head sizes of the models that engines serve.
AttentionProblem served_attention(Random& random) {
  AttentionProblem problem = attention(random, {1, 2, 4, 16, 64});
  problem.head_dim = random.pick({64, 128, 128});
  problem.causal = true;
  return problem;
}

}  // namespace

AttentionProblem attention_prefill(Random& random) {
  AttentionProblem problem = attention(random, {1, 2, 3, 4, 8, 16, 32});
  problem.seq_q = problem.seq_kv = tokens(random, 16384);
  problem.causal = random.chance(50);
  return problem;
}

AttentionProblem attention_decode(Random& random) {
  AttentionProblem problem = attention(random, {1, 2, 4, 8, 16, 32, 64, 128});
  problem.seq_kv = tokens(random, 32768);
  return problem;
}

AttentionProblem attention_ragged(Random& random) {
  AttentionProblem problem = attention(random, {1, 2, 3, 4, 8});
  problem.seq_kv = random.scale_free(16, 8192);
  problem.seq_q = random.chance(50) ? problem.seq_kv : random.scale_free(2, problem.seq_kv);
  problem.causal = random.chance(75);
  if (problem.causal && random.chance(60)) problem.window = random.scale_free(8, problem.seq_kv);
  return problem;
}

AttentionProblem attention_window(Random& random) {
  AttentionProblem problem = served_attention(random);
  problem.seq_kv = random.scale_free(1024, 32768, 16);
  problem.seq_q = random.pick<Count>({1, 512, problem.seq_kv});
  problem.window = random.pick({128, 1024, 4096});
  return problem;
}

AttentionProblem attention_chunk(Random& random) {
  AttentionProblem problem = served_attention(random);
  problem.seq_kv = random.scale_free(1024, 32768, 16);
  problem.seq_q = random.scale_free(2, 1024);
  return problem;
}

AttentionProblem attention_lengths(Random& random) {
  AttentionProblem problem = served_attention(random);
  const int decoding_percent = random.pick({0, 75, 100});
  Lengths queries;
  Lengths keys;
  for (int left = random.pick({3, 4, 16, 64}); left > 0; --left) {
    keys.push_back({1, random.scale_free(64, 8192)});
    queries.push_back({1, random.chance(decoding_percent) ? 1 : keys.back().length});
  }
  set_lengths(problem, parse_lengths(lengths_text(queries)), parse_lengths(lengths_text(keys)));
  return problem;
}

AttentionProblem tiled_attention(Random& random) {
  const Count heads = random.pick({8, 12, 16, 32});
  const Count length = random.pick({512, 1024, 1536, 2048, 4096});
  return {.batch = random.pick({1, 2, 4, 8}),
          .heads = heads,
          .kv_heads = heads,
          .seq_q = length,
          .seq_kv = length,
          .head_dim = random.pick({64, 128}),
          .causal = random.chance(50)};
}

Extent attention_extent(const AttentionProblem& problem) {
  if (is_ragged(problem)) {
    const BatchTotals batch = batch_totals(problem);
    return {8 * batch.pairs * problem.heads * problem.head_dim,
            2 * (problem.heads * batch.queries + problem.kv_heads * batch.keys) * problem.head_dim};
  }
  return {4.0 * problem.batch * problem.heads * problem.seq_q * problem.seq_kv * problem.head_dim,
          2.0 * problem.batch * problem.head_dim * (problem.heads * problem.seq_q + problem.kv_heads * problem.seq_kv)};
}

GemmTiling unfused_tiling(Random& random) {
  GemmTiling tiling = default_unfused_tiling;
  tiling.tile_m = random.pick({64, 128, 128, 256});
  tiling.tile_n = random.pick({64, 128, 128});
  tiling.stages = random.pick({2, 3, 4});
  tiling.warps = random.pick({4, 4, 8});
  return tiling;
}

DrawnSchedule drawn_unfused(const AttentionProblem& problem, const GemmTiling& tiling) {
  return DrawnSchedule{
      {.tile_m = tiling.tile_m, .tile_n = tiling.tile_n, .stages = tiling.stages, .warps = tiling.warps},
      gemm_geometry(OwnGemm::mma, unfused_attention(problem, tiling).scores, tiling).shared_bytes};
}

}  // namespace tilecast
