#include "model/plan/reach.hpp"

#include <algorithm>
#include <cmath>

namespace tilecast {
namespace {

/// The places that one side of a box visits. They lie between two ends, and may leave gaps.
struct Sweep {
  double begin = 0;
  double end = 0;
  double visited = 0;

  double length() const { return end - begin; }
  double share_within(double first, double last) const {
    return std::max(std::min(end, last) - std::max(begin, first), 0.0) / length();
  }
};

/// Over the variables from `first` on. Short strides go first, so that each later one moves a finished pattern.
Sweep sweep_of(const Side& side, const std::array<double, Affine::variables>& counts, int first) {
  std::array<std::pair<double, double>, Affine::variables> moves;  // a stride, and how often it is taken
  auto* last = moves.begin();
  double begin = side.at.offset;
  for (int variable = first; variable < Affine::variables; ++variable) {
    const auto stride = static_cast<double>(side.at.times[variable]);
    if (stride == 0 || counts[variable] <= 1) continue;
    *last = {std::abs(stride), counts[variable] - 1};
    for (auto* move = last++; move != moves.begin() && move[0] < move[-1]; --move) std::swap(move[0], move[-1]);
    begin += std::min(stride, 0.0) * (counts[variable] - 1);
  }
  auto length = static_cast<double>(side.size);
  double visited = length;
  for (const auto* move = moves.begin(); move != last; ++move) {
    visited *= 1 + move->second * std::min(move->first / length, 1.0);
    length += move->first * move->second;
  }
  return {begin, begin + length, visited};
}

Sweep sweep_in_a_tile(const Side& side, const Ranges& ranges) {
  const auto& times = side.at.times;
  if ((times[Affine::step] | times[Affine::i] | times[Affine::j]) == 0) {
    const auto begin = static_cast<double>(side.at.offset);
    const auto length = static_cast<double>(side.size);
    return {begin, begin + length, length};
  }
  auto counts = ranges.counts;
  counts[Affine::step] = ranges.mean_steps;
  return sweep_of(side, counts, Affine::step);
}

/// Of `draws` even draws from `among`.
double expected_distinct(double draws, double among) { return -among * std::expm1(-draws / among); }

}  // namespace

Reach reach_of(const Access& access, const Array& array, const Ranges& ranges) {
  Reach reach;
  for (std::size_t dimension = 0; dimension < access.box.size(); ++dimension) {
    const Side& side = access.box[dimension];
    const bool gathered = access.gather && access.gather->dimension == static_cast<int>(dimension);
    const auto length = static_cast<double>(gathered ? access.gather->count : array.shape[dimension]);
    const Sweep whole = sweep_of(side, ranges.counts, Affine::x);
    const double within = side.wraps ? 1 : whole.share_within(0, length);
    const bool advances = side.at.times[Affine::step] != 0;
    // Only the tiles that get as far as the last step meet the ragged edge there.
    const double at_the_edge = advances ? ranges.at_last_step * ranges.counts[Affine::step] / ranges.mean_steps : 1;
    const double inside =
        within == 0 ? 0 : std::clamp(1 - (1 - within) * at_the_edge, std::min(within, 1.0 / side.size), 1.0);
    const double in_launch = std::min(whole.visited * within, length);
    const double in_tile = std::min(sweep_in_a_tile(side, ranges).visited * inside, in_launch);

    const bool is_row = dimension + 1 == access.box.size();
    reach.inside *= inside;
    const bool ends_in_a_tile = !side.wraps && !advances && side.at.times[Affine::i] == 0;
    reach.at_the_edge *= ends_in_a_tile ? std::clamp(1 - (whole.end - length) / side.size, 0.0, inside) : inside;
    if (side.at.times[Affine::i] != 0 && !side.wraps) {
      const double runs = ranges.counts[Affine::i];
      reach.busy_repeats *=
          std::min(std::ceil(runs * std::min(length / sweep_in_a_tile(side, ranges).length(), 1.0)) / runs, 1.0);
    }
    (is_row ? reach.tile.row_elements : reach.tile.rows) *= in_tile;
    (is_row ? reach.launch.row_elements : reach.launch.rows) *= in_launch;
    for (int axis = 0; axis < grid_axes; ++axis) {
      if (side.at.times[axis] != 0 || ranges.counts[axis] == 1) reach.axes.set(axis);
    }
    reach.advances = reach.advances || advances;
    if (gathered) {
      const auto among = static_cast<double>(array.shape[dimension]);
      const std::optional<Count>& distinct = access.gather->distinct;
      reach.distinct = std::min((distinct ? *distinct : expected_distinct(length, among)) / length, 1.0);
    }
  }
  if (reach.advances && ranges.steps_follow_y) reach.axes.set(1);
  // Tiles that end early leave the rest of their own parts untouched.
  constexpr double nearly_all = 0.97;
  double of_all_tiles = reach.tile.elements();
  for (int axis = 0; axis < grid_axes; ++axis) of_all_tiles *= ranges.counts[axis];
  if (reach.advances && ranges.mean_steps < ranges.counts[Affine::step] &&
      of_all_tiles < nearly_all * reach.launch.elements())
    reach.launch.rows *= of_all_tiles / reach.launch.elements();
  return reach;
}

double overlap(const Access& later, const Ranges& later_ranges, const Access& earlier, const Ranges& earlier_ranges) {
  double share = 1;
  for (std::size_t dimension = 0; dimension < later.box.size(); ++dimension) {
    const Side& mine = later.box[dimension];
    const Side& other = earlier.box[dimension];
    if (!std::equal(mine.at.times.begin(), mine.at.times.begin() + grid_axes, other.at.times.begin())) return 0;
    const Sweep before = sweep_in_a_tile(other, earlier_ranges);
    const Sweep now = sweep_in_a_tile(mine, later_ranges);
    // Two sweeps with gaps, such as those of the even and of the odd elements, meet only if their boxes do.
    const bool interleaved = mine.at.times == other.at.times && before.visited < before.length();
    share *= interleaved ? Sweep{now.begin, now.begin + mine.size}.share_within(before.begin, before.begin + other.size)
                         : now.share_within(before.begin, before.end) * before.visited / before.length();
  }
  return share;
}

double launch_overlap(const Access& later, const Access& earlier, const Ranges& ranges) {
  if (later.gather || earlier.gather) return 0;
  double share = 1;
  for (std::size_t dimension = 0; dimension < later.box.size(); ++dimension) {
    const Side& mine = later.box[dimension];
    const Side& other = earlier.box[dimension];
    if (mine.at.times != other.at.times) return 0;
    const Sweep before = sweep_of(other, ranges.counts, Affine::x);
    const Sweep now = sweep_of(mine, ranges.counts, Affine::x);
    share *= before.visited < before.length()
                 ? Sweep{now.begin, now.begin + mine.size}.share_within(before.begin, before.begin + other.size)
                 : now.share_within(before.begin, before.end);
  }
  return share;
}

}  // namespace tilecast
