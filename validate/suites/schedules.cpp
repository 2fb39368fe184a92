#include "validate/suites/schedules.hpp"

#include <algorithm>

#include "model/own/attention_geometry.hpp"
#include "model/own/gemm_geometry.hpp"
#include "model/own/wgmma_gemm_geometry.hpp"

namespace tilecast {
namespace {

/// With fewer tiles than this a large GPU has idle slots, and splitting is worth a try.
constexpr Count few_tiles = 256;

GemmTiling gemm_tiling(Random& random, std::initializer_list<int> depths) {
  const auto side = [&] { return random.pick({32, 64, 64, 128, 128, 128, 256}); };
  return {.tile_m = side(),
          .tile_n = side(),
          .tile_k = random.pick(depths),
          .stages = random.pick({2, 3, 3, 4, 5}),
          .warps = random.pick({2, 4, 4, 8, 8}),
          .group_m = random.pick({1, 4, 8, 8, 16})};
}

/// Often, where there are few tiles. Each split keeps at least two steps.
int splits_for(Random& random, Count tiles, Count steps) {
  const int splits = random.pick({2, 3, 4, 8, 16, 32});
  return random.chance(60) && tiles < few_tiles ? static_cast<int>(std::clamp<Count>(steps / 2, 1, splits)) : 1;
}

std::optional<DrawnSchedule> own_gemm(OwnGemm kernel, const Problem& problem, const GemmTiling& tiling) {
  if (!gemm_objection(kernel, problem, tiling).empty()) return std::nullopt;
  Schedule schedule{.tile_m = tiling.tile_m, .tile_n = tiling.tile_n, .group_m = tiling.group_m};
  if (kernel != OwnGemm::naive) {
    schedule.tile_k = tiling.tile_k;
    schedule.stages = tiling.stages;
    schedule.warps = tiling.warps;
  }
  if (kernel == OwnGemm::mma) {
    schedule.splits = tiling.splits;
    schedule.swizzle = tiling.swizzle;
  }
  return DrawnSchedule{schedule, gemm_geometry(kernel, problem, tiling).shared_bytes};
}

}  // namespace

std::optional<DrawnSchedule> no_schedule(Random& /*random*/, const Problem& /*problem*/) { return DrawnSchedule{}; }

std::optional<DrawnSchedule> triton_gemm_schedule(Random& random, const Problem& problem) {
  const auto side = [&] { return random.pick({32, 64, 128, 256}); };
  const Schedule schedule{.tile_m = side(),
                          .tile_n = side(),
                          .tile_k = random.pick({32, 64, 64, 128}),
                          .stages = random.pick({2, 3, 3, 4, 4}),
                          .warps = random.pick({4, 8}),
                          .group_m = random.pick({1, 4, 8, 8, 8, 16})};
  // Fewer accumulators leave warps idle, and more would spill.
  const int accumulators = *schedule.tile_m * *schedule.tile_n / (*schedule.warps * warp_threads);
  if (accumulators < 4 * *schedule.warps || accumulators > 128) return std::nullopt;
  const Count stage_elements = Count{*schedule.tile_m + *schedule.tile_n} * *schedule.tile_k;
  return DrawnSchedule{schedule, *schedule.stages * stage_elements * whole_bytes(problem.dtype)};
}

std::optional<DrawnSchedule> triton_attention_schedule(Random& random, const Problem& problem) {
  const auto [tile_m, warps] = random.pick<std::pair<int, int>>({{64, 4}, {128, 4}, {128, 8}});
  const Schedule schedule{
      .tile_m = tile_m, .tile_n = random.pick({32, 64, 128}), .stages = random.pick({1, 2, 3}), .warps = warps};
  const Count rows = tile_m + Count{2} * *schedule.stages * *schedule.tile_n;
  return DrawnSchedule{schedule, rows * problem.head_dim * whole_bytes(problem.dtype)};
}

std::optional<DrawnSchedule> naive_schedule(Random& random, const Problem& problem) {
  return own_gemm(OwnGemm::naive, problem,
                  {.tile_m = random.pick({1, 2, 4, 8, 16, 32}),
                   .tile_n = random.pick({8, 16, 32, 32, 64, 128}),
                   .group_m = random.pick({1, 1, 8})});
}

std::optional<DrawnSchedule> simt_schedule(Random& random, const Problem& problem) {
  return own_gemm(OwnGemm::simt, problem, gemm_tiling(random, {8, 16, 16, 32}));
}

std::optional<DrawnSchedule> wmma_schedule(Random& random, const Problem& problem) {
  return own_gemm(OwnGemm::wmma, problem, gemm_tiling(random, {16, 32, 32, 64, 64, 128}));
}

std::optional<DrawnSchedule> mma_gemm_schedule(Random& random, const Problem& problem) {
  GemmTiling tiling = gemm_tiling(random, {64, 64, 128, 128, 256});
  tiling.tile_k /= whole_bytes(problem.dtype);  // it was drawn in bytes
  if (problem.m <= 32 && random.chance(50)) tiling.tile_m = 16;
  const Count tiles = problem.batch * ceil_div(problem.m, tiling.tile_m) * ceil_div(problem.n, tiling.tile_n);
  tiling.splits = splits_for(random, tiles, problem.k / tiling.tile_k);
  tiling.swizzle = random.chance(90);
  return own_gemm(OwnGemm::mma, problem, tiling);
}

std::optional<DrawnSchedule> wgmma_gemm_schedule(Random& random, const Problem& problem) {
  // A third of the cases leave the schedule to Tilecast, as users do.
  if (random.chance(33))
    return wgmma_gemm_problem_objection(problem).empty() ? no_schedule(random, problem) : std::nullopt;
  Schedule schedule{.tile_m = random.pick({64, 128, 128, 256}),
                    .tile_n = random.pick({32, 64, 64, 96, 128, 128, 128, 160, 192, 192, 224, 256, 256, 256}),
                    .tile_k = random.pick({128, 128, 128, 128, 128, 256}) / whole_bytes(problem.dtype),
                    .group_m = random.pick({1, 4, 8, 8, 16, 16}),
                    .cluster = random.pick<Cluster>({{1, 1}, {1, 1}, {2, 1}, {2, 1}, {1, 2}, {1, 2}, {2, 2}}),
                    .persistent = random.chance(85),
                    .specialize = random.chance(85),
                    .tma = random.chance(85)};
  if (!*schedule.tma) schedule.cluster = Cluster{};
  if (random.chance(25)) schedule.stages = random.pick({2, 3, 4});
  const WgmmaGemmTiling tiling = complete_wgmma_gemm_tiling(problem, schedule, hopper_shared_bytes);
  if (!wgmma_gemm_objection(problem, tiling).empty()) return std::nullopt;
  schedule.stages = tiling.stages;
  schedule.warps = tiling.warps;
  return DrawnSchedule{schedule, wgmma_gemm_geometry(problem, tiling).shared_bytes};
}

GemmTiling unfused_tiling(Random& random) {
  GemmTiling tiling = default_unfused_tiling;
  tiling.tile_m = random.pick({64, 128, 128, 256});
  tiling.tile_n = random.pick({64, 128, 128});
  tiling.stages = random.pick({2, 3, 4});
  tiling.warps = random.pick({4, 4, 8});
  return tiling;
}

DrawnSchedule drawn_unfused(const Problem& problem, const GemmTiling& tiling) {
  return DrawnSchedule{
      {.tile_m = tiling.tile_m, .tile_n = tiling.tile_n, .stages = tiling.stages, .warps = tiling.warps},
      gemm_geometry(OwnGemm::mma, unfused_attention(problem, tiling).scores, tiling).shared_bytes};
}

std::optional<DrawnSchedule> unfused_schedule(Random& random, const Problem& problem) {
  const GemmTiling tiling = unfused_tiling(random);
  if (!unfused_objection(problem, tiling).empty()) return std::nullopt;
  return drawn_unfused(problem, tiling);
}

std::optional<DrawnSchedule> mma_attention_schedule(Random& random, const Problem& problem) {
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

}  // namespace tilecast
