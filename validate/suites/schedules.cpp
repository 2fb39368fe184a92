#include "validate/suites/schedules.hpp"

namespace tilecast {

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
  return DrawnSchedule{schedule, *schedule.stages * stage_elements * facts(problem.dtype).bits / 8};
}

std::optional<DrawnSchedule> triton_attention_schedule(Random& random, const Problem& problem) {
  const auto [tile_m, warps] = random.pick<std::pair<int, int>>({{64, 4}, {128, 4}, {128, 8}});
  const Schedule schedule{
      .tile_m = tile_m, .tile_n = random.pick({32, 64, 128}), .stages = random.pick({1, 2, 3}), .warps = warps};
  const Count rows = tile_m + Count{2} * *schedule.stages * *schedule.tile_n;
  return DrawnSchedule{schedule, rows * problem.head_dim * facts(problem.dtype).bits / 8};
}

}  // namespace tilecast
