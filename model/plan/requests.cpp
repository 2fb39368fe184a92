#include "model/plan/requests.hpp"

#include <algorithm>
#include <cmath>

namespace tilecast {
namespace {

constexpr int largest_alignment = 1 << 12;
constexpr Count most_tma_rows = 256;

/// The largest power of two that divides all the numbers whose bits are joined in `bytes`.
constexpr int lowest_bit(std::uint64_t bytes) {
  bytes |= largest_alignment;
  return static_cast<int>(bytes & -bytes);
}

double units_of_a_row(Bytes bytes, int alignment, int unit_bytes) {
  if (alignment >= unit_bytes) return std::ceil(bytes / unit_bytes);
  const double step = alignment;
  return (std::ceil(bytes / step) * step + unit_bytes - step) / unit_bytes;
}

int row_alignment(const RowPattern& pattern) {
  return pattern.is_contiguous() ? pattern.alignment : lowest_bit(pattern.alignment | pattern.pitch_bytes);
}

}  // namespace

double RowPattern::units(int unit_bytes) const {
  if (is_contiguous()) return units_of_a_row(bytes(), alignment, unit_bytes);
  const int rows_aligned_to = row_alignment(*this);
  const double by_rows = rows * units_of_a_row(row_bytes, rows_aligned_to, unit_bytes);
  if (rows_aligned_to % unit_bytes == 0) return by_rows;  // no two of them share a unit
  return std::min(by_rows, units_of_a_row((rows - 1) * pitch_bytes + row_bytes, alignment, unit_bytes));
}

double RowPattern::partial_units(int unit_bytes) const {
  const Bytes run = is_contiguous() ? bytes() : row_bytes;
  if (run < unit_bytes) return units(unit_bytes);
  const int start = row_alignment(*this);
  const int end = lowest_bit(start | static_cast<Count>(std::ceil(run)));
  const auto ragged = [&](int aligned_to) { return 1 - std::min(1.0 * aligned_to / unit_bytes, 1.0); };
  return (is_contiguous() ? 1 : rows) * (ragged(start) + ragged(end));
}

double RowPattern::bank_passes() const {
  const Bytes apart = is_contiguous() ? 0 : std::min(lowest_bit(pitch_bytes), line_bytes);
  return rows * std::max(row_bytes, apart) / line_bytes;
}

Requests requests_of(const Access& access, const Array& array, int element_bits) {
  const int last = static_cast<int>(access.box.size()) - 1;
  const int gathered = access.gather ? access.gather->dimension : -1;
  const auto bytes_of = [&](std::uint64_t elements) { return elements * element_bits / 8; };
  Requests requests{.element_bytes = element_bits / 8.0};

  // The rows are those of the innermost dimension along which the box has several.
  std::uint64_t starts = array.alignment_bytes;
  double elements = 1;
  Count stride = 1;
  Count box_rows = 1;
  RowPattern& box = requests.box;
  for (int dimension = last; dimension >= 0; --dimension) {
    const Side& side = access.box[dimension];
    const auto& [x, y, z, w, step, i, j] = side.at.times;
    std::uint64_t moves = side.at.offset | x | y | z | w | step | i | j;
    if (dimension < last && side.size > 1 && box_rows == 1) {
      box_rows = side.size;
      box.rows = dimension == gathered ? side.size : std::min(side.size, array.shape[dimension]);
      // Gathered rows lie far apart, at any multiple of the pitch.
      box.pitch_bytes = std::max<Count>(bytes_of(stride), 1) + (dimension == gathered ? largest_alignment : 0);
    } else if (dimension < last && side.size > 1) {
      moves = 1;
    }
    starts |= bytes_of((dimension == gathered || side.wraps ? moves | array.shape[dimension] : moves) * stride);
    if (dimension == gathered) starts |= std::max<Count>(bytes_of(stride), 1);
    elements *= side.size;
    stride *= dimension == last ? array.pitch.value_or(array.shape[last]) : array.shape[dimension];
  }
  const Count box_row = access.box[last].size;
  box.row_bytes = requests.element_bytes * std::min(box_row, array.shape[last]);
  box.alignment = lowest_bit(starts);
  if (last == gathered) {
    box = {box.rows * box_row, requests.element_bytes, largest_alignment, box.alignment};
    box_rows *= box_row;
  }

  const Count adjacent = last == gathered ? 1 : box_row;
  RequestShape shape;
  if (access.request) {
    shape = *access.request;
  } else if (access.instruction == AccessInstruction::tma) {
    shape = {std::min(box_rows, most_tma_rows), box_rows == 1 ? adjacent : line_bytes * 8 / element_bits};
  } else {
    const Count lane = std::clamp<Count>(access.width_bytes * 8 / element_bits, 1, adjacent * box_rows);
    const bool packs_rows = box.row_bytes >= box.pitch_bytes;
    shape = {std::max<Count>(warp_threads * (packs_rows ? lane : std::min(lane, adjacent)) / adjacent, 1),
             warp_threads * lane};
  }
  shape = {std::min(shape.rows, box_rows), std::min(shape.elements, adjacent)};
  requests.issued = elements * access.passes / shape.rows / shape.elements;

  std::uint64_t request_starts = box.alignment;
  if (shape.rows < box_rows) request_starts |= shape.rows * box.pitch_bytes;
  if (shape.elements < adjacent) request_starts |= std::max<Count>(bytes_of(shape.elements), 1);
  requests.one = {std::min<double>(shape.rows, box.rows),
                  std::min(requests.element_bytes * shape.elements, box.row_bytes), box.pitch_bytes,
                  lowest_bit(request_starts)};
  return requests;
}

}  // namespace tilecast
