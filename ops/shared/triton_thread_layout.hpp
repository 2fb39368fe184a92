#pragma once

#include "ops/shared/triton_dot.hpp"

// Triton's layouts, for the tiles of rows and columns that the built-in kernels have.
namespace tilecast {

struct ThreadLayout {
  int rows = 1;
  int columns = 1;
  triton::Layout threads;

  /// The warps that hold different parts of one row.
  int warps_in_a_row() const;

  /// Of a tile with the same rows and `length` columns, of which a thread holds each of its rows whole.
  ThreadLayout whole_rows(int length) const;

  ThreadLayout transposed() const;
};

/// The elements of each access, when the warps move a tile whose rows are contiguous in memory. Triton widens an access
/// only if it knows the pitch to be a multiple of 16 elements.
int access_elements(int rows, int columns, int warps, double element_bytes, Count pitch);

/// The layout of such accesses.
ThreadLayout access_layout(int rows, int columns, int warps, int elements);

/// Of a dot's accumulators.
ThreadLayout result_layout(const TritonDot& dot, int columns);

/// Of the results of the two dots of attention, of which the first feeds the second.
struct ChainedLayouts {
  ThreadLayout first;
  ThreadLayout second;
};

ChainedLayouts chained_layouts(const TritonDot& dot, int first_columns, int second_columns);

/// The shared memory through which a tile passes from one layout to another.
Count conversion_bytes(const ThreadLayout& from, const ThreadLayout& to, DType type, const Hardware& hardware);

}  // namespace tilecast
