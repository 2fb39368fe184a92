// Shared by the host and the device.
#pragma once

namespace tilecast {

/// C[m,n] = A[m,k] B[k,n] for each of a batch of matrices that lie one after another.
struct GemmArguments {
  const void* a;
  const void* b;
  void* c;  ///< with split-K, the partial sums: one whole batch of C for each split
  int batch, m, n, k;
  int a_pitch, b_pitch, c_pitch;  ///< elements from one stored row to the next
  int group_m, splits;
  const void* bias;  ///< one for each column, if the epilogue has it
};

}  // namespace tilecast
