#include <algorithm>
#include <cmath>

#include "model/space/spaces.hpp"

namespace tilecast {
namespace {

constexpr int tallest_instruction =
    64;  // a side this long may be needed for the fastest one, however small the problem
constexpr int usual_group_m = 8;
constexpr int largest_usual_side = 256;
constexpr int shortest_usual_step = 16;

// Splitting pays only while SMs would stand idle, and each split needs a few steps to be worth its partial results.
constexpr double most_tiles_to_split_per_sm = 3;
constexpr double most_split_tiles_per_sm = 8;
constexpr int fewest_steps_of_a_split = 2;

Count loop_steps(const Problem& problem, const Schedule& schedule) {
  return is_attention(problem.kernel) ? ceil_div(problem.seq_kv, schedule.tile_n.value_or(shortest_usual_step))
                                      : ceil_div(problem.k, schedule.tile_k.value_or(shortest_usual_step));
}

/// With a side left open, the fewest that there can be.
double unsplit_tiles(const Problem& problem, const Schedule& schedule) {
  const double rows = schedule.tile_m.value_or(largest_usual_side);
  if (!is_attention(problem.kernel)) {
    const double columns = schedule.tile_n.value_or(largest_usual_side);
    return problem.batch * std::ceil(problem.m / rows) * std::ceil(problem.n / columns);
  }
  const double heads_of_a_tile = 1.0 * problem.heads / problem.kv_heads;
  return 1.0 * problem.batch * problem.kv_heads * std::ceil(heads_of_a_tile * problem.seq_q / rows);
}

}  // namespace

Dimension tile_sides(std::optional<int> Schedule::* side, int least, int most, Count extent) {
  Dimension dimension;
  for (int length = least; length <= most; length *= 2) dimension.choices.emplace_back().*side = length;
  dimension.is_pointless = [=](const Schedule& schedule) {
    const int length = *(schedule.*side);
    return length > std::max(least, tallest_instruction) && length / 2 >= extent;
  };
  dimension.why_pointless = "have a tile that is twice as large as the problem";
  return dimension;
}

Dimension step_depths(const Problem& problem) {
  const int least = std::max(static_cast<int>(64 / element_bytes(problem.dtype)), shortest_usual_step);
  return tile_sides(&Schedule::tile_k, least, static_cast<int>(256 / element_bytes(problem.dtype)), problem.k);
}

Dimension pipeline_depths(int least, int most, const Problem& problem) {
  Dimension dimension;
  for (int stages = least; stages <= most; ++stages) dimension.choices.push_back({.stages = stages});
  dimension.is_pointless = [=](const Schedule& schedule) {
    return *schedule.stages > std::max<Count>(least, loop_steps(problem, schedule) + 1);
  };
  dimension.why_pointless = "have more stages than their loop can fill";
  return dimension;
}

Dimension block_orders(const Problem& problem) {
  Dimension dimension = dimension_of(&Schedule::group_m, {usual_group_m, 16, 4, 1});
  dimension.is_pointless = [m = problem.m, n = problem.n](const Schedule& schedule) {
    const Count rows = ceil_div(m, *schedule.tile_m);
    const bool same_bands = std::min<Count>(*schedule.group_m, rows) == std::min<Count>(usual_group_m, rows);
    return *schedule.group_m != usual_group_m && (same_bands || n <= *schedule.tile_n);
  };
  dimension.why_pointless = "walk their tiles in the same order as another";
  dimension.minor = true;
  return dimension;
}

Dimension loop_splits(const Problem& problem, const Hardware& hardware) {
  Dimension dimension = dimension_of(&Schedule::splits, {1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128});
  dimension.is_pointless = [problem, sms = hardware.sm.count](const Schedule& schedule) {
    const int splits = *schedule.splits;
    if (splits == 1) return false;
    const double tiles_per_sm = unsplit_tiles(problem, schedule) / sms;
    return tiles_per_sm > most_tiles_to_split_per_sm || tiles_per_sm * splits > most_split_tiles_per_sm ||
           loop_steps(problem, schedule) < Count{fewest_steps_of_a_split} * splits;
  };
  dimension.why_pointless = "split a loop that is too short, or a grid that fills the GPU";
  std::erase_if(dimension.choices, dimension.is_pointless);
  return dimension;
}

}  // namespace tilecast
