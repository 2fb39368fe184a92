#include "triton/emit/tiling.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tilecast::triton {
namespace {

constexpr Count longest_table = 4096;
constexpr double slight_share = 0.01;  // of the traffic; such an access has no say in the digits

/// One digit, or several that follow one another.
struct GridAxis {
  double count = 1;
  Variables variables = 0;
  std::vector<Run> runs;  ///< of each pattern
};

class Tiler {
 public:
  Tiler(const LoopNest& nest, std::span<Pattern> patterns, Following& following)
      : nest_(nest), patterns_(patterns), following_(following), numbers_(nest, weigh(), following) {}

  Grid run(int most_axes) {
    std::vector<Digit> digits = numbers_.digits();
    const bool is_ragged = !nest_.main.empty() && take_even_steps(digits);
    for (std::size_t digit = 0; digit < digits.size(); ++digit) {
      GridAxis& axis = axes_.emplace_back(GridAxis{digits[digit].count, digits[digit].variables});
      for (const Pattern& pattern : patterns_) {
        const bool may_move = (following_.graph[pattern.address].variables & axis.variables) != 0;
        const auto place = [&](Point& point, Count value) { numbers_.set_digit(digit, value, point); };
        axis.runs.push_back(may_move ? run_along(pattern, axis.count, place, following_) : Run{0, axis.count});
      }
    }
    if (is_ragged) make_table();
    join_axes(most_axes, is_ragged ? 1 : 0);
    return finished(is_ragged ? 1 : 0);
  }

 private:
  /// Gives the addresses of the accesses that matter.
  std::vector<Expr> weigh() {
    double all = 0;
    for (const Pattern& pattern : patterns_)
      all += weights_.emplace_back(following_.around(pattern.op).runs * pattern.box_elements() * pattern.element_bytes *
                                   pattern.unmasked);
    std::vector<Expr> addresses;
    for (std::size_t at = 0; at < patterns_.size(); ++at) {
      weights_[at] /= all;
      if (weights_[at] >= slight_share / patterns_.size()) addresses.push_back(patterns_[at].address);
    }
    return addresses;
  }

  Count steps_at(const Point& point) {
    following_.evaluate.move_to(point);
    return std::clamp<Count>(following_.evaluate(nest_.steps), 0, max_dimension);
  }

  /// Gives whether the tiles differ in their steps. If not, the highest digit that decides whether a tile has any
  /// shrinks to leave out those that have none.
  bool take_even_steps(std::vector<Digit>& digits) {
    Count least = max_count;
    for (const OpId loop : nest_.main) {
      for (const Sample& sample : following_.scope(loop).samples) {
        const Count steps = std::max<Count>(steps_at(sample.point), 1);
        least = std::min(least, steps);
        grid_.steps.count = std::max(grid_.steps.count, steps);
      }
    }
    if (least != grid_.steps.count && !digits.empty()) return true;
    double share = nest_.step_runs * following_.launch.programs() / grid_.steps.count;
    for (const Digit& digit : digits) share /= digit.count;
    for (auto digit = digits.rbegin(); digit != digits.rend() && share < 1 - 1e-9; ++digit) {
      if ((digit->variables & following_.graph[nest_.steps].variables) == 0) continue;
      const double kept = std::max(digit->count * share, 1.0);
      share *= std::exchange(digit->count, kept) / kept;
    }
    return false;
  }

  /// All the digits up to the last on which the steps rest become the first axis. A long one is thinned, and repeated.
  void make_table() {
    const Variables deciding = following_.graph[nest_.steps].variables;
    std::size_t used = 1;
    for (std::size_t axis = 0; axis < axes_.size(); ++axis)
      used = (axes_[axis].variables & deciding) != 0 ? axis + 1 : used;
    const Count tiles = used < axes_.size() ? numbers_.digits()[used].place : numbers_.size();
    while (--used > 0) join(0, 1);

    const Count repeats = ceil_div(tiles, longest_table);
    const Count entries = tiles / repeats;
    std::vector<Count>& table = grid_.steps.table;
    Point point{};
    for (Count entry = 0; entry < entries; ++entry) {
      numbers_.move_to(entry * repeats + static_cast<Count>(evenly(entry, 0) * repeats), point);
      if (const Count steps = steps_at(point); steps > 0) table.push_back(steps);
    }
    if (table.empty()) table.push_back(grid_.steps.count);
    // The thinning must not lose a tile that outlasts all the others.
    if (Count& longest = *std::ranges::max_element(table); 2 * longest < grid_.steps.count) longest = grid_.steps.count;
    grid_.steps.count = std::ranges::max(table);
    GridAxis again{1.0 * repeats, 0, axes_.front().runs};
    const double before = std::exchange(axes_.front().count, table.size());
    for (std::size_t at = 0; at < patterns_.size(); ++at) {
      Run& run = axes_.front().runs[at];
      run.differing = std::min(run.differing * before / table.size() / repeats, 1.0);
      run.count = table.size();
      again.runs[at] = {apply(Fn::multiply, run.stride, run.scattered ? 1 : std::ssize(table)), again.count,
                        run.scattered};
    }
    if (repeats > 1) axes_.insert(axes_.begin() + 1, std::move(again));
  }

  void join(std::size_t first, std::size_t second) {
    GridAxis& kept = axes_[first];
    for (std::size_t at = 0; at < patterns_.size(); ++at) kept.runs[at] = joined(kept.runs[at], axes_[second].runs[at]);
    kept.count *= axes_[second].count;
    kept.variables |= axes_[second].variables;
    axes_.erase(axes_.begin() + second);
  }

  /// The share of the traffic that would lose its sharing, or the neighbours that complete its lines.
  double harm_of_joining(std::size_t first, std::size_t second) const {
    double harm = 0;
    for (std::size_t at = 0; at < patterns_.size(); ++at) {
      const Run& inner = axes_[first].runs[at];
      const Run& outer = axes_[second].runs[at];
      if (!joined(inner, outer).scattered || (inner.scattered && outer.scattered)) continue;
      const auto is_near = [&](const Run& run) {
        return !run.scattered && run.stride * patterns_[at].element_bytes < Count{4} * line_bytes;
      };
      harm +=
          weights_[at] * (inner.moves() != outer.moves() || is_near(inner) || is_near(outer) ? 1 : 2 * slight_share);
    }
    return harm;
  }

  /// The first `fixed` axes stay as they are.
  void join_axes(int most_axes, std::size_t fixed) {
    for (std::size_t axis = axes_.size(); axis-- > 0;) {
      if (axes_[axis].count <= 1 && axis >= fixed) axes_.erase(axes_.begin() + axis);
    }
    for (;;) {
      std::size_t best = fixed;
      for (std::size_t axis = fixed; axis + 1 < axes_.size(); ++axis)
        best = harm_of_joining(axis, axis + 1) < harm_of_joining(best, best + 1) ? axis : best;
      const bool is_free = best + 1 < axes_.size() && harm_of_joining(best, best + 1) < slight_share / 2;
      const bool in_groups = fixed == 0 && axes_.size() > 2 && harm_of_joining(0, 2) < 3 * slight_share &&
                             harm_of_joining(0, 1) > 3 * slight_share;
      if (!is_free && in_groups) {
        grid_.raster_group = std::llround(axes_.front().count);
        join(0, 2);
        fixed = 2;
      } else if (is_free || std::ssize(axes_) > most_axes) {
        join(best, best + 1);
      } else if (axes_.size() > fixed + 1 && axes_.back().count < 1 / slight_share &&
                 std::abs(std::round(axes_.back().count) / axes_.back().count - 1) > slight_share) {
        join(axes_.size() - 2, axes_.size() - 1);  // or its rounding would change the waves
      } else {
        return;
      }
    }
  }

  /// The longest axis makes up for the rounding of the others.
  Grid finished(std::size_t fixed) {
    double rounding = 1;
    for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
      grid_.tiles[axis] = std::max<Count>(std::llround(axes_[axis].count), 1);
      rounding *= axes_[axis].count / grid_.tiles[axis];
    }
    Count& longest = *std::max_element(grid_.tiles.begin() + fixed, grid_.tiles.end());
    longest = std::max<Count>(std::llround(longest * rounding), 1);
    for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
      for (std::size_t at = 0; at < patterns_.size(); ++at) {
        Run& run = patterns_[at].moves.emplace_back(axes_[axis].runs[at]);
        run.count = grid_.tiles[axis];
        run.variable = static_cast<int>(axis);
      }
    }
    return std::move(grid_);
  }

  const LoopNest& nest_;
  std::span<Pattern> patterns_;
  Following& following_;
  std::vector<double> weights_;  ///< each pattern's share of the bytes
  TileNumbers numbers_;
  std::vector<GridAxis> axes_;
  Grid grid_;
};

}  // namespace

Grid tile_grid(const LoopNest& nest, std::span<Pattern> patterns, int most_axes, Following& following) {
  return Tiler(nest, patterns, following).run(most_axes);
}

}  // namespace tilecast::triton
