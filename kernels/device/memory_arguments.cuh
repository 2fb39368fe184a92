// Shared by the host and the device.
#pragma once

namespace tilecast {

inline constexpr float norm_epsilon = 1e-5F;

/// out[i] = chain(in[i × in_stride]). Every array starts at a multiple of 16 bytes.
struct ElementwiseArguments {
  const void* in;
  void* out;
  const void* arrays;  ///< one for each `add` and `mul`
  const void* bias;    ///< repeats after `row` elements
  long long count;
  int row = 1;
  int in_stride = 1, array_stride = 1;
  long long array_pitch = 0;  ///< elements from the start of one of the arrays to the next
};

enum class RowFunction { softmax, layernorm, rmsnorm };

struct RowwiseArguments {
  const void* in;
  void* out;
  const void* weight;
  const void* bias;
  int rows, cols;
  int lanes_log2;  ///< of the threads that share a row
};

/// out[c, r] = in[r, c], both row-major.
struct TransposeArguments {
  const void* in;
  void* out;
  int rows, cols;
};

}  // namespace tilecast
