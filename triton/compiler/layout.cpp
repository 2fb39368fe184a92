#include "triton/compiler/layout.hpp"

#include <algorithm>

namespace tilecast::triton {
namespace {

constexpr int first_with_stmatrix = 90;
constexpr std::size_t bits_of_a_lane = 5;
constexpr int swizzled_rows = 8;           // that lie in different banks
constexpr int scattered_copy_passes = 20;  // hand-set: of a cp.async whose lanes write to 32 rows; see docs/triton.md

int bits_for(Count count) { return std::countr_zero(static_cast<std::uint64_t>(count)); }

}  // namespace

Spreader::Spreader(std::span<const int> shape, int warps)
    : shape_(shape), bits_(bits_of_a_lane + std::min<std::size_t>(bits_for(warps), layout_.warps.size())) {}

Spreader& Spreader::along(int dimension, Count step, Count count) {
  const std::size_t place = dimension < 0 ? shape_.size() + dimension : dimension;
  Count unit = 1;
  for (const int side : shape_.subspan(place + 1)) unit *= side;
  for (Count part = 1; part < count && next_ < bits_; part *= 2, ++next_) {
    (next_ < bits_of_a_lane ? layout_.lanes[next_] : layout_.warps[next_ - bits_of_a_lane]) =
        step * part < shape_[place] ? static_cast<IndexBits>(step * part * unit) : 0;
  }
  return *this;
}

Layout blocked_layout(std::span<const int> shape, int warps, int run, std::span<const int> order) {
  Spreader spreader(shape, warps);
  for (std::size_t turn = 0; turn < shape.size(); ++turn) {
    const int dimension = order.empty() ? static_cast<int>(shape.size() - 1 - turn) : order[turn];
    const int step = turn == 0 ? run : 1;
    spreader.along(dimension, step, shape[dimension] / step);
  }
  return spreader.layout();
}

bool needs_shared_memory(const Layout& from, const Layout& to) {
  return from.warps != to.warps || std::popcount(from.in_registers(to.lane_bits())) > 1 ||
         std::popcount(to.in_registers(from.lane_bits())) > 1;
}

double scatter_passes(int side, int apart, bool copied) {
  if (copied) return scattered_copy_passes;
  const int lanes = 1 << bits_of_a_lane;
  return std::max(1.0 * std::min(side / apart, lanes) * std::min(apart, swizzled_rows) / swizzled_rows, 1.0);
}

Count conversion_bytes(const Layout& from, const Layout& to, IndexBits bits, int element_bytes,
                       int compute_capability) {
  if (!needs_shared_memory(from, to)) return 0;

  // A bit that is in the registers on both sides halves the scratch, since the tensor can pass in two rounds. The first
  // such bits go to making each access 16 bytes wide. ldmatrix and stmatrix take most of that width from lanes instead.
  const int common = std::popcount(from.in_registers(to.in_registers(bits)));
  int widening = bits_for(vector_bytes / element_bytes);
  const auto try_matrix_access = [&](const Layout& matrix, const Layout& plain) {
    const auto in_registers = [&](std::span<const IndexBits> lanes) {
      return std::ranges::all_of(lanes, [&](IndexBits bit) { return plain.in_registers(bit) != 0; });
    };
    if (element_bytes <= word_bytes && in_registers(std::span(matrix.lanes).first(2)))
      widening = std::min(widening, bits_for(word_bytes / element_bytes));
    // The transposing form takes all of it from lanes, but moves a thread's first two elements together.
    const IndexBits own = matrix.in_registers(bits);
    if (element_bytes == 2 && in_registers(std::span(matrix.lanes).last(3)))
      widening = std::min(widening, plain.in_registers(own & -own) != 0 ? 1 : 0);
  };
  try_matrix_access(to, from);
  if (compute_capability >= first_with_stmatrix) try_matrix_access(from, to);
  return Count{elements_in(bits) >> std::max(common - widening, 0)} * element_bytes;
}

}  // namespace tilecast::triton
