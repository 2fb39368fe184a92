#include "triton/emit/boxes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "model/plan/limits.hpp"
#include "triton/emit/rereads.hpp"

namespace tilecast::triton {
namespace {

constexpr double nearly_all = 0.97;      // samples tell no better
constexpr Count scattered_pitch = 4096;  // in bytes
constexpr Count small_table_bytes = 32 << 10;
constexpr int usual_alignment = 256;
constexpr double unmerged_stores =
    0.35;                           // hand-set: of those that fill one another's gaps, the share that L2 sees apart
constexpr double most_rivals = 80;  // hand-set: that run at once
constexpr double share_of_a_reread = 1.0 / 32;

Count whole(double count) { return std::llround(std::clamp<double>(count, 1, plan_limits::box_elements)); }

struct Dimension {
  Count unit = 1;  ///< elements from one place to the next
  Side side;
  double extent = 1;
  double length = 1;
  bool moves = false;
  bool is_open = true;  ///< to runs that go on from it

  void add(Count stride, const Run& run) {
    extent += stride * (run.count - 1);
    if (run.variable == none) {
      side.size = whole(extent);
    } else {
      side.at.times[run.variable] = stride;
      moves = true;
    }
  }
};

/// A pattern as columns, rows and all the rest.
class Shape {
 public:
  Shape(const Pattern& pattern, std::optional<Count> span, bool loads) : pattern_(pattern) {
    lay_out(true);
    // Tiles that come back to a small table again and again find it in L1, as if they all read the same.
    const bool is_table =
        span && *span * pattern.element_bytes <= small_table_bytes && elements() * pattern.unmasked > 2 * *span;
    if (loads && is_table) lay_out(false);
    cut(span);
  }

  std::vector<const Dimension*> dimensions() const {
    std::vector<const Dimension*> used;
    for (const Dimension* dimension : {&rest_, &rows_}) {
      if (dimension->extent > 1) used.push_back(dimension);
    }
    used.push_back(&columns_);
    return used;
  }

  Count pitch() const {
    const Count length = whole(columns_.length);
    const Count line = std::max(line_bytes / pattern_.element_bytes, 1);
    return rows_.extent > 1 && rows_.unit >= length ? rows_.unit : round_up(length, line);
  }

  Count alignment_bytes = usual_alignment;
  double passes = 1;

 private:
  double elements() const { return columns_.extent * rows_.extent * rest_.extent; }

  /// A run that is shorter than what lies within it overlaps that, unless a mask hides the excess.
  bool joins(const Dimension& dimension, const Run& run) const {
    if (run.scattered || !dimension.is_open || run.stride % dimension.unit != 0) return false;
    const double stride = 1.0 * run.stride / dimension.unit;
    const double reach = run.variable == none ? dimension.side.size : dimension.extent;
    if (stride > reach + 0.5) return &dimension == &columns_ && run.stride * pattern_.element_bytes < sector_bytes;
    return stride > reach - 0.5 || pattern_.unmasked >= nearly_all || stride < 0.85 * pattern_.unmasked * reach;
  }

  void lay_out(bool with_tiles) {
    columns_ = rows_ = rest_ = {};
    differing_ = 1;
    Count strides = usual_alignment | pattern_.first;
    for (std::vector<Run> runs : {pattern_.box, pattern_.moves}) {
      std::ranges::stable_sort(runs, {}, [](const Run& run) { return std::pair(run.scattered, run.stride); });
      for (const Run& run : runs) {
        if (!run.moves() || (!with_tiles && run.variable != none && run.variable < Affine::step)) continue;
        differing_ *= run.differing;
        const bool has_rows = rows_.extent > 1;
        if ((!has_rows || run.stride < rows_.unit) && joins(columns_, run)) {
          columns_.add(run.stride, run);
        } else if (!has_rows && (!run.scattered || run.variable == none)) {
          rows_.unit = run.scattered ? round_up(whole(columns_.extent), scattered_pitch) + run.stride % scattered_pitch
                                     : run.stride;
          rows_.is_open = !run.scattered;
          rows_.add(1, run);
        } else if (has_rows && joins(rows_, run)) {
          rows_.add(run.stride / rows_.unit, run);
        } else {
          Dimension& other = run.variable == none ? rows_ : rest_;
          other.is_open = false;
          other.add(whole(other.extent), run);
          strides |= run.stride * pattern_.element_bytes;
        }
      }
    }
    alignment_bytes = std::max<Count>(strides & -strides, pattern_.element_bytes);
  }

  // A mask shortens a dimension. Where the boxes come to more than there is, the positions wrap round.
  void cut(std::optional<Count> span) {
    for (Dimension* dimension : {&columns_, &rows_, &rest_}) dimension->length = dimension->extent;
    double kept = pattern_.unmasked;
    if (rows_.extent > 1 && rows_.unit < columns_.extent - 0.5) {
      columns_.length = rows_.unit;
      columns_.side.wraps = kept >= nearly_all;
      kept = std::min(kept * columns_.extent / columns_.length, 1.0);
    }
    if (kept >= nearly_all) kept = 1;
    const double sector = 1.0 * sector_bytes / pattern_.element_bytes;
    const bool are_apart = rows_.unit >= scattered_pitch && !rows_.is_open;
    const double touched = std::max(columns_.length, are_apart ? sector : 1) * rows_.length * rest_.length * kept;
    double room = differing_ * std::min(pattern_.distinct / kept, 1.0);
    if (span) room = std::min(room, *span / touched);

    for (Dimension* dimension : {&rest_, &rows_, &columns_}) {
      const bool has_room = dimension->extent > dimension->side.size || (dimension == &rows_ && are_apart);
      if (room >= nearly_all || !has_room) continue;
      const double length = std::max(dimension->length * room, dimension->moves ? 1.0 * dimension->side.size : 1);
      if (length >= dimension->length) continue;
      room *= std::exchange(dimension->length, length) / length;
      dimension->side.wraps = true;
      if (dimension == &columns_) dimension->length = round_up(whole(length), line_bytes);
    }
    for (Dimension* dimension : {&rows_, &rest_, &columns_}) {
      const double length = dimension->length * kept;
      if (kept == 1 || dimension->side.wraps || std::abs(whole(length) / length - 1) > 1 - nearly_all) continue;
      dimension->length = length;
      kept = 1;
    }
    passes = kept;
  }

  const Pattern& pattern_;
  Dimension columns_;
  Dimension rows_;
  Dimension rest_;
  double differing_ = 1;
};

/// In elements, from its first to its last.
double reach_in(const Pattern& pattern) {
  double reach = 1;
  for (const auto* runs : {&pattern.box, &pattern.moves}) {
    for (const Run& run : *runs) reach += run.scattered ? 0 : run.stride * (run.count - 1);
  }
  return reach;
}

std::string type_name(const Type& type, int bytes) {
  if (type.element != Element::integer && type.element_bits == 8 * bytes)
    return std::string(name(stored_as(type.element)));
  return fmt::format("int{}", 8 * bytes);
}

/// Lanes that add to one element do so one after another. A lone 16-bit element has no instruction: each lane
/// swaps its word until no other program, nor the lane beside it, has come between.
double turns_of(const Pattern& atomic, const Type& type) {
  const double lanes = std::max(type.elements() / atomic.box_elements(), 1.0);
  if (atomic.width_bytes >= word_bytes || !type.is_float()) return lanes;
  double rivals = 2;
  for (const Run& run : atomic.moves) rivals *= run.variable < Affine::step && !run.moves() ? run.count : 1;
  return lanes * std::min(rivals, most_rivals);
}

/// Gives the instructions that the box does not account for.
double shape_requests(const Pattern& pattern, Count pitch, bool loads, Access& access) {
  const Count columns = access.box.back().size;
  Count rows = 1;
  double elements = columns;
  for (const Side& side : std::span(access.box).first(access.box.size() - 1)) {
    rows = side.size > 1 ? side.size : rows;
    elements *= side.size;
  }
  // A run of lanes with gaps between them can pass over several of the box's rows.
  const Count passed =
      pattern.is_interleaved ? std::max<Count>(pattern.request.elements / std::max(pitch, columns), 1) : 1;
  RequestShape request{std::min(pattern.request.rows * passed, rows)};
  request.elements = std::min(
      {columns, pattern.request.elements * std::max<Count>(pattern.request.rows / request.rows, 1), max_dimension});
  access.width_bytes = pattern.width_bytes;
  access.request = request;
  const double again = pattern.instructions * request.rows * request.elements / elements;
  if (again < 1.1) return 0;
  if (!pattern.is_interleaved) return pattern.instructions * (1 - 1 / again);
  const double passes = loads || request.rows > 1 ? again : 1 + unmerged_stores * (again - 1);
  access.passes *= passes;
  return pattern.instructions * (1 - passes / again);
}

}  // namespace

// Arguments that overlap in one buffer are one memory.
std::string BoxWriter::memory_of(const Pattern& pattern) {
  const ArrayArgument* own = following_.array_at(pattern.first);
  if (own == nullptr) return "";
  const auto end_of = [](const ArrayArgument& array) {
    return array.offset_bytes + array.span() * array.element_bytes;
  };
  const int argument = argument_at(pattern.first);
  for (const auto& [other, name] : memories_) {
    const ArrayArgument& known = *following_.launch.arguments[other].array();
    const bool overlaps = own->buffer && own->buffer == known.buffer && own->offset_bytes < end_of(known) &&
                          known.offset_bytes < end_of(*own);
    if (other == argument || overlaps) return name;
  }
  const Program& program = following_.program;
  std::string name = following_.launch.arguments[argument].name;
  const auto is_plain = [](char letter) {
    return letter == '_' || letter == '.' || std::isalnum(static_cast<unsigned char>(letter)) != 0;
  };
  if (name.empty() || name.size() > 64 || !std::ranges::all_of(name, is_plain) ||
      std::ranges::count(arrays_, name, &Array::name) > 0)
    name = fmt::format("argument {}", argument + 1);
  arrays_.push_back({name,
                     type_name(program.moved_type(program.ops[pattern.op]), own->element_bytes),
                     {std::max<Count>(own->span(), 1)}});
  return memories_[argument] = name;
}

/// A box that lies a little aside from an earlier one, as a stencil's do, is placed in that one's view.
bool BoxWriter::shares(const View& view, const Array& wanted, Count first, std::vector<Side>& box) const {
  const Array& array = arrays_[view.array];
  if (array.view_of != wanted.view_of || array.view_of.empty() || array.dtype != wanted.dtype ||
      array.pitch != wanted.pitch || box.size() != view.box.size())
    return false;
  for (std::size_t at = 0; at < box.size(); ++at) {
    const auto& times = box[at].at.times;
    if (!std::equal(times.begin(), times.begin() + Affine::step, view.box[at].at.times.begin()) ||
        std::abs(1.0 * array.shape[at] / wanted.shape[at] - 1) > 0.1)
      return false;
  }
  const Count apart = first - view.first;
  const Count rows = box.size() == 1 ? 0 : std::llround(1.0 * apart / *array.pitch);
  const Count columns = apart - rows * array.pitch.value_or(0);
  if (10 * std::abs(columns) > array.shape.back() || (rows != 0 && 10 * std::abs(rows) > array.shape[box.size() - 2]))
    return false;
  box.back().at.offset = columns;
  if (rows != 0) box[box.size() - 2].at.offset = rows;
  return true;
}

BoxWriter::Box BoxWriter::box_of(const Pattern& pattern, Array& view) {
  const Program& program = following_.program;
  const Opcode code = program.ops[pattern.op].code;
  const ArrayArgument* argument = following_.array_at(pattern.first);
  std::optional<Count> span;
  if (argument != nullptr)
    span = std::max<Count>(argument->span() * argument->element_bytes / pattern.element_bytes, 1);
  // An argument can be a view of the first part of what the kernel reaches.
  bool is_certain = following_.graph[pattern.address].curved == 0 && pattern.unmasked == 1;
  for (OpId scope = program.ops[pattern.op].parent; scope != none; scope = program.ops[scope].parent)
    is_certain = is_certain && following_.graph.value_of(following_.scope(scope).formula).has_value();
  if (span && is_certain && reach_in(pattern) > 2.0 * *span) span.reset();
  const Shape shape(pattern, span, is_load(code));
  view = {.dtype = type_name(program.moved_type(program.ops[pattern.op]), pattern.element_bytes),
          .alignment_bytes = static_cast<int>(shape.alignment_bytes),
          .view_of = memory_of(pattern)};
  Access access{.passes = std::max(shape.passes, plan_limits::least_share),
                .evict_first = program.ops[pattern.op].evicts_first};
  for (const Dimension* dimension : shape.dimensions()) {
    view.shape.push_back(whole(dimension->length));
    access.box.push_back(dimension->side);
  }
  if (view.shape.size() > 1) view.pitch = shape.pitch();
  if (!through_pointers(code)) return {std::move(access)};
  const double repeated = shape_requests(pattern, view.pitch.value_or(1), is_load(code), access);
  if (code == Opcode::atomic) access.passes *= turns_of(pattern, program.moved_type(program.ops[pattern.op]));
  return {std::move(access), repeated, repeated * ceil_div(pattern.request.rows, word_bytes)};
}

// The cost layer sees that two boxes meet only in one view. One that reads, in another view, what its tile has read is
// stated as if all the tiles read the same, and one that reads what its neighbours have, as if they read little.
BoxWriter::Box BoxWriter::access(const Pattern& pattern) {
  Array view;
  Box box = box_of(pattern, view);
  Access& access = box.access;

  const Count first = (pattern.first & ((Count{1} << address_bits) - 1)) / pattern.element_bytes;
  const auto shared =
      std::ranges::find_if(views_, [&](const View& other) { return shares(other, view, first, access.box); });
  if (shared != views_.end()) {
    access.array = arrays_[shared->array].name;
    return box;
  }
  if (is_load(following_.program.ops[pattern.op].code)) {
    const Reread reread = reread_of(pattern, loads_, following_);
    Pattern fewer = pattern;
    if (reread == Reread::by_neighbours) fewer.distinct *= share_of_a_reread;
    if (reread == Reread::by_its_tile) {
      std::erase_if(fewer.moves, [](const Run& run) { return run.variable < Affine::step; });
      if (fewer.elements() * fewer.element_bytes <= small_table_bytes) fewer.moves.clear();
    }
    if (reread == Reread::no) {
      loads_.push_back(pattern);
    } else {
      box = box_of(fewer, view);
    }
  }
  access.array = view.name = fmt::format("{}:{}", view.view_of.empty() ? "elsewhere" : view.view_of, views_.size() + 1);
  views_.push_back({arrays_.size(), first, access.box});
  arrays_.push_back(std::move(view));
  return box;
}

void join_neighbours(std::vector<Pattern>& patterns) {
  const auto same_runs = [](std::span<const Run> first, std::span<const Run> second) {
    return std::ranges::equal(first, second, [](const Run& one, const Run& other) {
      return one.stride == other.stride && one.count == other.count;
    });
  };
  std::ranges::stable_sort(patterns, {}, &Pattern::first);
  std::vector<Pattern> kept;
  for (Pattern& pattern : patterns) {
    std::ranges::sort(pattern.box, {}, &Run::stride);
    if (pattern.box.empty() || pattern.box.front().stride != 1) pattern.box.insert(pattern.box.begin(), {1, 1});
    Pattern* last = kept.empty() ? nullptr : &kept.back();
    const bool goes_on =
        last != nullptr && last->element_bytes == pattern.element_bytes && last->width_bytes == pattern.width_bytes &&
        apply(Fn::subtract, pattern.first, last->first) == whole(last->box.front().count) * last->element_bytes &&
        std::abs(last->unmasked - pattern.unmasked) < 1 - nearly_all && same_runs(last->moves, pattern.moves) &&
        same_runs(std::span(last->box).subspan(1), std::span(pattern.box).subspan(1));
    if (!goes_on) {
      kept.push_back(std::move(pattern));
      continue;
    }
    last->box.front().count += pattern.box.front().count;
    last->instructions += pattern.instructions;
  }
  patterns = std::move(kept);
}

}  // namespace tilecast::triton
