#include "triton/emit/digits.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/errors.hpp"
#include "model/plan/limits.hpp"

namespace tilecast::triton {
namespace {

constexpr std::size_t most_digits = 12;

/// What a node divides by, or 0.
Count divisor_of(const Node& node, Evaluator& evaluate) {
  if (node.fn == Fn::divide || node.fn == Fn::remainder) return evaluate(node.b);
  if (node.fn != Fn::shift_right && node.fn != Fn::bit_and) return 0;
  const Count by = evaluate(node.b);
  if (node.fn == Fn::shift_right) return by >= 0 && by < 40 ? Count{1} << by : 0;
  return by > 1 && by < max_count && std::has_single_bit(static_cast<std::uint64_t>(by) + 1) ? by + 1 : 0;
}

/// How fast each node grows with a variable at the first tile, if no division rounds and no remainder wraps.
std::vector<double> slopes_in(int variable, const std::vector<Expr>& nodes, Following& following) {
  std::vector<double> slopes(following.graph.size());
  Evaluator& evaluate = following.evaluate;
  for (const Expr expr : nodes) {
    const Node& node = following.graph[expr];
    if ((node.variables & only(variable)) == 0) continue;
    const double left = node.a == none ? 0 : slopes[node.a];
    const double right = node.b == none ? 0 : slopes[node.b];
    const auto divisor = static_cast<double>(divisor_of(node, evaluate));
    double& slope = slopes[expr];
    if (node.fn == Fn::variable) slope = 1;
    if (node.fn == Fn::add || node.fn == Fn::subtract) slope = node.fn == Fn::add ? left + right : left - right;
    if (node.fn == Fn::multiply) slope = left * evaluate(node.b) + right * evaluate(node.a);
    if (divisor > 0) slope = node.fn == Fn::divide || node.fn == Fn::shift_right ? left / divisor : left;
    if (node.fn == Fn::minimum || node.fn == Fn::maximum) slope = evaluate(expr) == evaluate(node.a) ? left : right;
    if (node.fn == Fn::select) slope = evaluate(node.a) != 0 ? right : slopes[node.c];
  }
  return slopes;
}

/// After so many tiles, a quotient changes or a remainder comes round. It is 0 if that is at no whole number.
Count period_of(const Node& node, double slope, Evaluator& evaluate) {
  const Count divisor = divisor_of(node, evaluate);
  slope = std::abs(slope);
  const bool is_sound = slope > 1e-12 && slope < 1e12;
  if (divisor < 2 || !is_sound) return 0;
  const double period = divisor / slope;
  if (period < 1e15 && std::abs(period - std::round(period)) < 1e-6) return std::llround(period);
  return node.fn == Fn::remainder && slope == std::round(slope) ? divisor / std::gcd(divisor, std::llround(slope)) : 0;
}

}  // namespace

TileNumbers::TileNumbers(const LoopNest& nest, const std::vector<Expr>& formulas, Following& following) {
  double tiles = 1;
  const auto add = [&](int variable, Count extent, double mean) {
    if (extent <= 1) return;
    if (1.0 * size_ * extent > plan_limits::tiles)
      throw InputError("the grid and the loops around the main one make over 2^40 tiles; use a smaller launch");
    sources_.push_back({variable, extent, size_});
    size_ *= extent;
    tiles *= mean;
  };
  for (int axis = 0; axis < variable::counters; ++axis)
    add(axis, following.launch.grid[axis], following.launch.grid[axis]);
  for (const OpId loop : nest.outer)
    add(following.counter_of(loop), following.scope(loop).longest, following.scope(loop).mean);

  std::vector<Expr> nodes;
  for (const Expr formula : formulas) std::ranges::copy(following.graph.parts_of(formula), std::back_inserter(nodes));
  std::ranges::sort(nodes);
  nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
  following.evaluate.move_to({});

  // A source that goes on where the one before ends, as a persistent kernel's loop does, makes no digit of its own.
  std::vector<Count> edges;
  std::vector<Count> cuts;
  std::vector<double> before;
  for (const Source& source : sources_) {
    const std::vector<double> slopes = slopes_in(source.variable, nodes, following);
    const auto goes_on = [&](Expr expr) {
      const Node& node = following.graph[expr];
      const bool counts = divisor_of(node, following.evaluate) > 0 || node.fn == Fn::read || node.fn == Fn::guess;
      if (!counts && std::ranges::count(formulas, expr) == 0) return true;
      const Expr part = counts ? node.a : expr;
      return std::abs(slopes[part] - before[part] * (&source)[-1].extent) <= 1e-9 * std::abs(slopes[part]);
    };
    const bool continues =
        !before.empty() && source.variable >= variable::counters && std::ranges::all_of(nodes, goes_on);
    before = slopes;
    if (continues) continue;
    edges.push_back(source.place);
    for (const Expr expr : nodes) {
      const Node& node = following.graph[expr];
      const Count period = node.a == none ? 0 : period_of(node, slopes[node.a], following.evaluate);
      const bool may_go_on = &source != &sources_.back() && (&source)[1].variable >= variable::counters;
      if (period > 1 && period < (may_go_on ? size_ / source.place : source.extent))
        cuts.push_back(period * source.place);
    }
  }
  // The divisions nearest to the program's own number have the first say.
  for (const Count cut : cuts) {
    const auto next = std::ranges::lower_bound(edges, cut);
    const bool fits = next != edges.begin() && cut % next[-1] == 0 &&
                      (next == edges.end() || (*next != cut && (*next % cut == 0 || *next > 8 * cut)));
    if (fits && edges.size() < most_digits && cut < tiles) edges.insert(next, cut);
  }
  for (const Count edge : edges) {
    if (edge < tiles) digits_.push_back({edge});
  }
  for (Digit& digit : digits_) {
    const double next = &digit == &digits_.back() ? tiles : (&digit)[1].place;
    digit.count = next / digit.place;
    for (const Source& source : sources_) {
      if (source.place < next && source.place * source.extent > digit.place) digit.variables |= only(source.variable);
    }
  }
}

Count TileNumbers::number_of(const Point& point) const {
  Count number = 0;
  for (const Source& source : sources_) number += point[source.variable] * source.place;
  return number;
}

void TileNumbers::move_to(Count number, Point& point) const {
  for (const Source& source : sources_) point[source.variable] = number / source.place % source.extent;
}

void TileNumbers::set_digit(std::size_t digit, Count value, Point& point) const {
  const Count number = number_of(point);
  // A digit that does not fill the next starts again with each axis.
  Count start = 0;
  for (std::size_t higher = digits_.size(); higher-- > digit + 1;)
    start += (number - start) / digits_[higher].place * digits_[higher].place;
  move_to(std::min(start + value * digits_[digit].place, size_ - 1), point);
}

}  // namespace tilecast::triton
