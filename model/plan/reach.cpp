#include "model/plan/reach.hpp"

#include <algorithm>
#include <cmath>
#include <span>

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

/// The strides of a side, shortest first, so that each later one moves a finished pattern.
class Moves {
 public:
  explicit Moves(const Side& side) : begin_(side.at.offset), size_(side.size) {}

  /// A variable with that factor takes so many values.
  void add(Count factor, double count) {
    if (factor == 0 || count <= 1) return;
    const auto stride = static_cast<double>(factor);
    Move* move = moves_.data() + count_++;
    for (; move != moves_.data() && std::abs(stride) < move[-1].stride; --move) move[0] = move[-1];
    *move = {std::abs(stride), count - 1};
    if (factor < 0) begin_ += stride * (count - 1);
  }

  Sweep sweep() const {
    double length = size_;
    double visited = length;
    for (const auto& [stride, times] : std::span(moves_.data(), count_)) {
      visited += times * (stride >= length ? visited : visited == length ? stride : visited * stride / length);
      length += stride * times;
    }
    return {begin_, begin_ + length, visited};
  }

 private:
  struct Move {
    double stride;
    double times;
  };

  std::array<Move, Affine::variables> moves_;
  std::size_t count_ = 0;
  double begin_;
  double size_;
};

Sweep sweep_in_the_launch(const Side& side, const Ranges& ranges) {
  Moves moves(side);
  for (int variable = 0; variable < Affine::variables; ++variable)
    moves.add(side.at.times[variable], ranges.counts[variable]);
  return moves.sweep();
}

inline Sweep sweep_in_a_tile(const Side& side, const Ranges& ranges) {
  Moves moves(side);
  moves.add(side.at.times[Affine::step], ranges.mean_steps);
  for (const int variable : {Affine::i, Affine::j}) moves.add(side.at.times[variable], ranges.counts[variable]);
  return moves.sweep();
}

/// The grid's axes along which a side moves.
Axes axes_of(const Side& side) {
  const auto moves = [&](Affine::Variable axis) { return side.at.times[axis] != 0 ? 1U << axis : 0; };
  return moves(Affine::x) | moves(Affine::y) | moves(Affine::z) | moves(Affine::w);
}

/// The side picks one matrix of a batch or the like: each tile along w has its own, and all lie within the array.
bool picks_a_layer(const Side& side, Count length, const Ranges& ranges) {
  const auto& [x, y, z, w, step, i, j] = side.at.times;
  return side.size == 1 && w == 1 && (side.at.offset | x | y | z | step | i | j) == 0 &&
         ranges.counts[Affine::w] <= length;
}

/// Of `draws` even draws from `among`.
double expected_distinct(double draws, double among) { return -among * std::expm1(-draws / among); }

}  // namespace

Reach reach_of(const Access& access, const Array& array, const Ranges& ranges) {
  Reach reach;
  for (int axis = 0; axis < grid_axes; ++axis) reach.axes |= ranges.counts[axis] == 1 ? 1U << axis : 0;
  for (std::size_t dimension = 0; dimension < access.box.size(); ++dimension) {
    const Side& side = access.box[dimension];
    const bool gathered = access.gather && access.gather->dimension == static_cast<int>(dimension);
    const bool is_row = dimension + 1 == access.box.size();
    reach.axes |= axes_of(side);
    if (!gathered && !is_row && picks_a_layer(side, array.shape[dimension], ranges)) {
      reach.launch.rows *= ranges.counts[Affine::w];
      continue;
    }
    const auto length = static_cast<double>(gathered ? access.gather->count : array.shape[dimension]);
    const Sweep whole = sweep_in_the_launch(side, ranges);
    const double within = side.wraps || (whole.begin >= 0 && whole.end <= length) ? 1 : whole.share_within(0, length);
    const bool advances = side.at.times[Affine::step] != 0;
    // Only the tiles that get as far as the last step meet the ragged edge there.
    const double at_the_edge = advances ? ranges.at_last_step * ranges.counts[Affine::step] / ranges.mean_steps : 1;
    const double inside = within == 0 || within == 1
                              ? within
                              : std::clamp(1 - (1 - within) * at_the_edge, std::min(within, 1.0 / side.size), 1.0);
    const double in_launch = std::min(whole.visited * within, length);
    const double in_tile = std::min(sweep_in_a_tile(side, ranges).visited * inside, in_launch);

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
    const Sweep before = sweep_in_the_launch(other, ranges);
    const Sweep now = sweep_in_the_launch(mine, ranges);
    share *= before.visited < before.length()
                 ? Sweep{now.begin, now.begin + mine.size}.share_within(before.begin, before.begin + other.size)
                 : now.share_within(before.begin, before.end);
  }
  return share;
}

}  // namespace tilecast
