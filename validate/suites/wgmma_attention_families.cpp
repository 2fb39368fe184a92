#include "model/own/wgmma_attention_geometry.hpp"
#include "validate/suites/families.hpp"
#include "validate/suites/shapes.hpp"

namespace tilecast {
namespace {

std::optional<DrawnSchedule> wgmma_attention_schedule(Random& random, const Problem& problem) {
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

Problem fp8_prefill(Random& random) {
  Problem problem = attention_prefill(random);
  problem.dtype = DType::fp8;
  return problem;
}

}  // namespace

std::vector<SuiteFamily> wgmma_attention_families() {
  return {{.kernel = Kernel::flash_attn,
           .impl = "wgmma",
           .schedule = wgmma_attention_schedule,
           .extent = attention_extent,
           .most_work = 2e12,
           .draws = {{"forward", 4, 70, attention_prefill},
                     {"fp8", 1, 16, fp8_prefill},
                     {"ragged", 2, 28, attention_ragged},
                     {"decode", 1, 8, attention_decode},
                     {"warm", 0, 6, attention_prefill, warm_cache},
                     {"sustained", 0, 1, attention_prefill, sustained_load}},
           .runs_on = is_hopper}};
}

}  // namespace tilecast
