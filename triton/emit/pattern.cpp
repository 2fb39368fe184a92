#include "triton/emit/pattern.hpp"

#include <algorithm>
#include <cmath>

namespace tilecast::triton {
namespace {

constexpr int most_listed = 1024;  // addresses along one side
constexpr std::size_t most_probes = 3;
constexpr Count farthest = Count{1} << 40;

Count distance(Count from, Count to, int element_bytes) {
  const Count bytes = std::clamp(apply(Fn::subtract, to, from), -farthest, farthest);
  return ceil_div(std::abs(bytes), element_bytes);
}

/// The innermost runs come first. The places are sorted, and differ.
std::vector<Run> runs_in(std::vector<Count> places, int element_bytes) {
  std::vector<Run> runs;
  while (places.size() > 1) {
    std::vector<Count> gaps;
    for (std::size_t at = 1; at < places.size(); ++at)
      gaps.push_back(distance(places[at - 1], places[at], element_bytes));
    const Count least = std::ranges::min(gaps);
    std::vector<Count> starts{places.front()};
    Count alignment = 0;
    for (std::size_t at = 0; at < gaps.size(); ++at) {
      alignment |= gaps[at];
      // Gaps within a sector do not end a run.
      if (gaps[at] > least && (!runs.empty() || gaps[at] * element_bytes >= sector_bytes))
        starts.push_back(places[at + 1]);
    }
    if (3 * starts.size() > 2 * places.size()) {
      runs.push_back({alignment & -alignment, 1.0 * places.size(), true});
      break;
    }
    double within = 0;
    for (const Count gap : gaps)
      within += gap == least || (runs.empty() && gap * element_bytes < sector_bytes) ? gap : 0;
    runs.push_back({least, 1 + within / least / starts.size()});
    places = std::move(starts);
  }
  return runs;
}

void sort_apart(std::vector<Count>& places) {
  if (!std::ranges::is_sorted(places)) std::ranges::sort(places);
  places.erase(std::ranges::unique(places).begin(), places.end());
}

class Prober {
 public:
  Prober(OpId op, const Compilation& compiled, Following& following)
      : compiled_(compiled), following_(following), formulas_(following.access(op)), pattern_{op, formulas_.address} {}

  std::optional<Pattern> run(const Layout& layout) {
    const Op& op = compiled_.program.ops[pattern_.op];
    pattern_.element_bytes = compiled_.program.moved_type(op).bytes();
    sample_mask();
    if (pattern_.probes.empty()) return std::nullopt;
    evaluate_.move_to(address_.by_data == 0 && address_.array != none ? Point{} : pattern_.probes.front());
    pattern_.first = evaluate_(formulas_.address);
    for (int side = 0; side < std::ssize(formulas_.sides); ++side) add_side(side);
    if (through_pointers(op.code)) shape_requests(layout, op);
    if (const int table = address_.table; table != none && address_.by_data != 0)
      pattern_.distinct = following_.launch.arguments[table].array()->contents->distinct_share;
    return std::move(pattern_);
  }

 private:
  void sample_mask() {
    const std::vector<Sample>& samples = following_.around(pattern_.op).samples;
    const bool is_plain = following_.graph.value_of(formulas_.mask) == 1;
    double all = 0;
    double kept = 0;
    for (std::size_t index = 0; index < samples.size(); ++index) {
      const bool probes = pattern_.probes.size() < most_probes && index >= pattern_.probes.size() * samples.size() / 5;
      if (is_plain && !probes) continue;
      Point point = samples[index].point;
      for (int side = 0; index > 0 && side < std::ssize(formulas_.sides); ++side)
        point[variable::coordinates + side] =
            static_cast<Count>(evenly(index, variable::coordinates + side) * formulas_.sides[side]);
      evaluate_.move_to(point);
      all += samples[index].weight;
      if (evaluate_(formulas_.mask) == 0) continue;
      kept += samples[index].weight;
      if (probes) pattern_.probes.push_back(point);
    }
    if (!is_plain && all > 0) pattern_.unmasked = std::max(kept, all / 4 / samples.size()) / all;
  }

  void add_side(int side) {
    const int coordinate = variable::coordinates + side;
    const int length = formulas_.sides[side];
    if ((address_.variables & only(coordinate)) == 0) return;
    evaluate_.move_to(pattern_.probes.front());
    const auto address_at = [&](Count place) {
      evaluate_.set(coordinate, place);
      return evaluate_(formulas_.address);
    };
    // What wraps round at an array's edge, or at a row's end far away, is straight here.
    const Count start = address_at(0);
    const Count stride = apply(Fn::subtract, address_at(1), start);
    const auto is_straight = [&](Count place) {
      return apply(Fn::subtract, address_at(place), start) == apply(Fn::multiply, stride, place);
    };
    if ((address_.curved & only(coordinate)) == 0 ||
        (is_straight(length - 1) && is_straight(length / 3) && (address_.by_data & only(coordinate)) == 0)) {
      if (stride != 0) pattern_.box.push_back({distance(0, stride, pattern_.element_bytes), 1.0 * length});
      return;
    }
    const int listed = std::min(length, most_listed);
    const Count from = pattern_.probes.front()[coordinate] / listed * listed;
    std::vector<Count> places;
    for (Count place = from; place < from + listed; ++place) {
      const Count address = address_at(place);
      if (evaluate_(formulas_.mask) != 0) places.push_back(address);
    }
    const double more = 1.0 * length / std::max<std::size_t>(places.size(), 1);
    sort_apart(places);
    std::vector<Run> runs = runs_in(std::move(places), pattern_.element_bytes);
    if (runs.empty() && length > listed)
      runs.push_back({distance(start, address_at(length - 1), pattern_.element_bytes) > 0 ? 1 : 0});
    if (runs.empty() && more > 1) runs.push_back({line_bytes, 1, true});
    if (!runs.empty()) runs.back().count *= more;
    std::ranges::copy_if(runs, std::back_inserter(pattern_.box), &Run::moves);
  }

  /// By the addresses of one warp's first instruction.
  void shape_requests(const Layout& layout, const Op& op) {
    const int vector = elements_in(vector_bits(compiled_, pattern_.op, layout));
    pattern_.width_bytes = vector * pattern_.element_bytes;
    const int warps = is_load(op.code) ? compiled_.warps() : elements_in(layout.warp_bits());
    pattern_.instructions = 1.0 * warps * instructions_of(compiled_, pattern_.op, layout);
    evaluate_.move_to(pattern_.probes.front());
    std::vector<Count> places;
    const IndexBits lanes = layout.lane_bits();
    for (IndexBits index = lanes; places.empty() || index != lanes; index = (index - 1) & lanes) {
      IndexBits rest = index;
      for (int side = static_cast<int>(formulas_.sides.size()); side-- > 0; rest /= formulas_.sides[side])
        evaluate_.set(variable::coordinates + side, rest % formulas_.sides[side]);
      places.push_back(evaluate_(formulas_.address));
    }
    sort_apart(places);
    const Coalescing& access = *compiled_.ops[pattern_.op].access;
    const int held = layout == access.layout && access.run * pattern_.element_bytes <= line_bytes / 2 ? access.run : 1;
    Count rows = 1;
    Count elements = vector;
    Count last = vector;  // what the last lane of a row stands for
    for (std::size_t at = 1; at < places.size(); ++at) {
      const Count gap = distance(places[at - 1], places[at], pattern_.element_bytes);
      const bool parts = gap > std::max(vector, held) && gap * pattern_.element_bytes > sector_bytes;
      rows += parts ? 1 : 0;
      elements += parts ? vector : gap;
      if (!parts) last = gap;
    }
    pattern_.request = {rows, std::max<Count>(ceil_div(elements, rows) + last - vector, 1)};
    pattern_.is_interleaved = last > vector && (address_.by_data >> variable::coordinates) == 0;
    const double asked = 1.0 * places.size() * pattern_.width_bytes / sector_bytes;
    pattern_.request_sectors =
        rows * std::ceil(1.0 * pattern_.request.elements * pattern_.element_bytes / sector_bytes) / std::ceil(asked);
  }

  const Compilation& compiled_;
  Following& following_;
  Evaluator& evaluate_ = following_.evaluate;
  const AccessFormulas& formulas_;
  Node address_ = following_.graph[formulas_.address];
  Pattern pattern_;
};

}  // namespace

double Pattern::box_elements() const {
  double elements = 1;
  for (const Run& run : box) elements *= run.count;
  return elements;
}

double Pattern::elements() const {
  double all = box_elements() * unmasked;
  for (const Run& run : moves) all *= run.moves() ? run.count * run.differing : 1;
  return all;
}

std::optional<Pattern> pattern_of(OpId op, const Layout& layout, const Compilation& compiled, Following& following) {
  return Prober(op, compiled, following).run(layout);
}

// The probes vote, since any one may lie at an edge. Data can move it at any.
Run run_along(const Pattern& pattern, double count, const std::function<void(Point&, Count)>& place,
              Following& following) {
  const Node& node = following.graph[pattern.address];
  const Count last = std::max<Count>(static_cast<Count>(count) - 1, 1);
  std::vector<Run> votes;
  for (Point point : pattern.probes) {
    if (node.by_data == 0)
      std::ranges::copy(std::span(pattern.probes.front()).subspan(variable::coordinates),
                        point.begin() + variable::coordinates);
    std::array<Count, 3> addresses{};
    Variables changed = 0;
    for (const std::size_t turn : {0, 1, 2}) {
      const Point before = point;
      place(point, turn == 2 ? last : static_cast<Count>(turn));
      for (int which = 0; turn > 0 && which < variable::coordinates; ++which)
        changed |= point[which] != before[which] ? only(which) : 0;
      following.evaluate.move_to(point);
      addresses[turn] = following.evaluate(pattern.address);
    }
    const Count step = distance(addresses[0], addresses[1], pattern.element_bytes);
    const Count whole = distance(addresses[0], addresses[2], pattern.element_bytes);
    const bool by_data = (node.by_data & changed) != 0;
    if (by_data && (whole != apply(Fn::multiply, step, last) || (!votes.empty() && votes.back().stride != step)))
      return {(step | whole) != 0 ? (step | whole) & -(step | whole) : votes.back().stride, count, true};
    votes.push_back({step != 0 ? step : ceil_div(whole, last), count});
    // What stays for several steps and then jumps touches as much as what creeps on by a part of its row.
    if (step == 0 && whole != 0 && !by_data) {
      Count still = 1;
      for (Count moved = last; moved - still > 1;) {
        place(point, (still + moved) / 2);
        following.evaluate.move_to(point);
        (following.evaluate(pattern.address) == addresses[0] ? still : moved) = (still + moved) / 2;
      }
      double row = 1.0 * sector_bytes / pattern.element_bytes;
      for (const Run& run : pattern.box) row = std::max(row, run.stride == 1 ? run.count : 0);
      votes.back().stride = std::min(votes.back().stride, ceil_div(std::llround(row), still + 1));
    }
    if ((node.curved & changed) == 0) break;
  }
  std::ranges::sort(votes, {}, &Run::stride);
  return votes[(votes.size() - 1) / 2 + (votes.size() == 2 ? 1 : 0)];
}

Run joined(const Run& inner, const Run& outer) {
  const double count = inner.count * outer.count;
  if (!inner.moves() && !outer.moves()) return {0, count};
  if (inner.count <= 1 || outer.count <= 1) {
    Run either = inner.count <= 1 ? outer : inner;
    either.count = count;
    return either;
  }
  if (!inner.scattered && !outer.scattered && inner.moves() &&
      std::abs(inner.stride * inner.count - outer.stride) < 0.5)
    return {inner.stride, count};
  const auto differing = [](const Run& run) { return run.moves() ? run.differing : 1 / run.count; };
  const Count strides = inner.stride | outer.stride;
  return {strides & -strides, count, true, differing(inner) * differing(outer)};
}

void straighten(Pattern& pattern, int warps) {
  const auto elements = static_cast<Count>(std::ceil(pattern.box_elements()));
  pattern.box = {{1, 1.0 * elements}};
  for (Run& run : pattern.moves) {
    if (run.moves()) run = {line_bytes, run.count, true, run.differing, run.variable};
  }
  pattern.first -= pattern.first % line_bytes;
  const Count vector = std::clamp<Count>(elements / warps / warp_threads, 1, vector_bytes / pattern.element_bytes);
  pattern.width_bytes = static_cast<int>(std::bit_floor(static_cast<std::uint64_t>(vector))) * pattern.element_bytes;
  pattern.request = {1, std::min<Count>(elements, warp_threads * pattern.width_bytes / pattern.element_bytes)};
  pattern.instructions = 1.0 * elements / pattern.request.elements;
}

}  // namespace tilecast::triton
