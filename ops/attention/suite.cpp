#include <fmt/core.h>

#include "ops/attention/operator.hpp"
#include "ops/attention/shapes.hpp"
#include "ops/attention/wgmma_geometry.hpp"
#include "ops/gemm/schedules.hpp"
#include "ops/suite.hpp"

namespace tilecast {
namespace {

std::optional<DrawnSchedule> triton_attention_schedule(const AttentionProblem& problem, Random& random) {
  const auto [tile_m, warps] = random.pick<std::pair<int, int>>({{64, 4}, {128, 4}, {128, 8}});
  const Schedule schedule{
      .tile_m = tile_m, .tile_n = random.pick({32, 64, 128}), .stages = random.pick({1, 2, 3}), .warps = warps};
  const Count rows = tile_m + Count{2} * *schedule.stages * *schedule.tile_n;
  return DrawnSchedule{schedule, rows * problem.head_dim * whole_bytes(problem.dtype)};
}

std::optional<DrawnSchedule> unfused_schedule(const AttentionProblem& problem, Random& random) {
  const GemmTiling tiling = unfused_tiling(random);
  if (!unfused_objection(problem, tiling).empty()) return std::nullopt;
  return drawn_unfused(problem, tiling);
}

std::optional<DrawnSchedule> mma_attention_schedule(const AttentionProblem& problem, Random& random) {
  const bool decoding = problem.seq_q == 1;
  AttentionTiling tiling{.tile_n = random.pick({32, 64, 64, 128}),
                         .stages = random.pick({1, 2, 2, 3}),
                         .warps = decoding ? random.pick({1, 2, 4, 4}) : random.pick({2, 4, 4, 8})};
  tiling.tile_m = tiling.warps * (decoding ? 16 : random.pick({16, 32}));
  if (!attention_objection(problem, tiling).empty()) return std::nullopt;
  const AttentionGeometry geometry = attention_geometry(problem, tiling);
  tiling.splits = splits_for(random, geometry.slabs * geometry.query_tiles, problem.seq_kv / tiling.tile_n);
  return DrawnSchedule{{.tile_m = tiling.tile_m,
                        .tile_n = tiling.tile_n,
                        .stages = tiling.stages,
                        .warps = tiling.warps,
                        .splits = tiling.splits},
                       geometry.shared_bytes};
}

std::optional<DrawnSchedule> wgmma_attention_schedule(const AttentionProblem& problem, Random& random) {
  const WgmmaAttentionTiling tiling{.tile_m = random.pick({64, 128, 128, 192, 192}),
                                    .tile_n = random.pick({64, 96, 128, 128, 160, 192}),
                                    .stages = random.pick({1, 2, 2, 2, 2, 3, 3}),
                                    .cluster = {.m = random.chance(30) ? 2 : 1},
                                    .persistent = random.chance(75),
                                    .specialize = random.chance(80)};
  if (!wgmma_attention_objection(problem, tiling).empty()) return std::nullopt;
  return DrawnSchedule{{.tile_m = tiling.tile_m,
                        .tile_n = tiling.tile_n,
                        .stages = tiling.stages,
                        .cluster = tiling.cluster,
                        .persistent = tiling.persistent,
                        .specialize = tiling.specialize},
                       wgmma_attention_geometry(problem, tiling).shared_bytes};
}

AttentionProblem fp8_prefill(Random& random) {
  AttentionProblem problem = attention_prefill(random);
  problem.dtype = DType::fp8;
  return problem;
}

template <bool AttentionProblem::* Feature>
AttentionProblem tiled_with(Random& random) {
  AttentionProblem problem = tiled_attention(random);
  problem.*Feature = true;
  return problem;
}

}  // namespace

std::vector<SuiteFamily> attention_families() {
  using namespace ops;
  return {
      {flash_attn,
       "fa2",
       no_schedule,
       attention_extent,
       3e12,
       {{"forward", 5, 40, attention_prefill},
        {"decode", 3, 20, attention_decode},
        {"window", 1, 10, attention_window},
        {"chunk", 0, 6, attention_chunk},
        {"lengths", 1, 8, attention_lengths},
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
      {flash_attn,
       "triton",
       triton_attention_schedule,
       attention_extent,
       6e11,
       {{"tiles", 2, 20, tiled_attention},
        {"softcap", 0, 3, tiled_with<&AttentionProblem::softcap>},
        {"sinks", 0, 3, tiled_with<&AttentionProblem::sinks>}}},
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
      {.impl = "wgmma",
       .schedule = wgmma_attention_schedule,
       .extent = attention_extent,
       .most_work = 2e12,
       .draws = {{"forward", 4, 70, attention_prefill},
                 {"fp8", 1, 16, fp8_prefill},
                 {"ragged", 2, 28, attention_ragged},
                 {"decode", 1, 8, attention_decode},
                 {"warm", 0, 6, attention_prefill, warm_cache},
                 {"sustained", 0, 1, attention_prefill, sustained_load}},
       .runs_on = is_hopper},
  };
}

std::vector<Race> attention_races() {
  std::vector<Race> all;
  for (const Count tokens : {4096, 16384}) {
    for (const bool causal : {false, true}) {
      const AttentionProblem problem{
          .heads = 32, .kv_heads = 32, .seq_q = tokens, .seq_kv = tokens, .head_dim = 128, .causal = causal};
      all.push_back({"attention bf16",
                     fmt::format("{} tokens{}", tokens, causal ? " causal" : ""),
                     {problem, "wgmma"},
                     {{problem, "cudnn"}, {problem, "fa2"}},
                     true});
    }
  }
  return all;
}

}  // namespace tilecast
