#include "triton/emit/rereads.hpp"

#include <algorithm>

namespace tilecast::triton {
namespace {

constexpr double nearly_whole = 0.9;
constexpr Count near_bytes = 1 << 20;
constexpr std::size_t most_compared = 32;

/// In elements, from where the earlier one starts in the same program and the same steps of the loops around both.
Count offset_from(const Pattern& earlier, const Pattern& load, Point point, Following& following) {
  following.evaluate.move_to(point);
  const Count address = following.evaluate(load.address);
  const Program& program = following.program;
  OpId shared = program.loop_around(earlier.op);
  while (!program.contains(shared, load.op)) shared = program.loop_around(shared);
  std::fill(point.begin() + (shared == none ? variable::counters : following.counter_of(shared) + 1), point.end(), 0);
  following.evaluate.move_to(point);
  return apply(Fn::subtract, address, following.evaluate(earlier.address)) / earlier.element_bytes;
}

bool covers(const Pattern& earlier, Count offset) {
  std::vector<Run> runs = earlier.box;
  std::ranges::copy_if(earlier.moves, std::back_inserter(runs),
                       [](const Run& run) { return run.variable >= Affine::step; });
  std::ranges::sort(runs, std::ranges::greater(), &Run::stride);
  for (const Run& run : runs) {
    if (run.moves() && !run.scattered && offset > 0)
      offset -= std::min(offset / run.stride, static_cast<Count>(run.count) - 1) * run.stride;
  }
  return offset == 0;
}

}  // namespace

Reread reread_of(const Pattern& load, std::span<const Pattern> earlier, Following& following) {
  const ArrayArgument* array = following.array_at(load.first);
  Reread found = Reread::no;
  for (const Pattern& other : earlier.last(std::min(earlier.size(), most_compared))) {
    if (array == nullptr || following.array_at(other.first) != array || other.element_bytes != load.element_bytes)
      continue;
    const double bytes = other.elements() * other.element_bytes;
    bool is_within = other.elements() >= nearly_whole * std::min<double>(load.elements(), array->span());
    bool is_near = bytes >= nearly_whole * array->span() * array->element_bytes;
    for (const Point& probe : load.probes) {
      const Count offset = offset_from(other, load, probe, following);
      is_within = is_within && covers(other, offset);
      is_near = is_near && offset > -near_bytes / load.element_bytes && offset < near_bytes / load.element_bytes;
    }
    found = std::max(found, is_within ? Reread::by_its_tile : is_near ? Reread::by_neighbours : Reread::no);
  }
  return found;
}

}  // namespace tilecast::triton
