#include "ops/shared/triton_thread_layout.hpp"

#include <algorithm>
#include <array>

#include "ops/shared/parts.hpp"

namespace tilecast {

using triton::IndexBits;

int ThreadLayout::warps_in_a_row() const { return triton::elements_in(threads.warp_bits() & (columns - 1)); }

ThreadLayout ThreadLayout::whole_rows(int length) const {
  return {rows, length, threads.moved([&](IndexBits bit) { return bit / columns * length; })};
}

ThreadLayout ThreadLayout::transposed() const {
  return {columns, rows, threads.moved([&](IndexBits bit) { return bit / columns + bit % columns * rows; })};
}

int access_elements(int rows, int columns, int warps, double element_bytes, Count pitch) {
  if (pitch % 16 != 0) return 1;
  const Count of_a_thread = std::max<Count>(Count{rows} * columns / warps / warp_threads, 1);
  return static_cast<int>(
      std::min<Count>({static_cast<Count>(widest_access_bytes / element_bytes), of_a_thread, columns}));
}

ThreadLayout access_layout(int rows, int columns, int warps, int elements) {
  return {rows, columns, triton::blocked_layout(std::array{rows, columns}, warps, elements)};
}

ThreadLayout result_layout(const TritonDot& dot, int columns) {
  return {dot.rows, columns, triton::result_layout(dot, std::array{dot.rows, columns})};
}

ChainedLayouts chained_layouts(const TritonDot& dot, int first_columns, int second_columns) {
  const auto chained = [&](int columns) {
    return ThreadLayout{dot.rows, columns,
                        triton::chained_layout(dot, std::array{dot.rows, columns}, dot.rows >= second_columns)};
  };
  return {chained(first_columns),
          dot.instruction == DotInstruction::mma ? chained(second_columns) : result_layout(dot, second_columns)};
}

Count conversion_bytes(const ThreadLayout& from, const ThreadLayout& to, DType type, const Hardware& hardware) {
  return triton::conversion_bytes(from.threads, to.threads, static_cast<IndexBits>(Count{from.rows} * from.columns - 1),
                                  std::max(facts(type).bits / 8, 1), hardware.compute_capability);
}

}  // namespace tilecast
