#pragma once

#include <string_view>

#include "ops/request.hpp"
#include "ops/rowwise/problem.hpp"

// Kernels that reduce each row of a matrix, and then write it out again.
namespace tilecast {

struct RowKernel {
  std::string_view family;
  BlockResources block;
  int rows = 1;                ///< in a block
  Count padded_cols = 0;       ///< that the threads work on
  double rounds = 1;           ///< trips to memory, one after another, in the first pass over a row
  double reread_cols = 0;      ///< read from global memory again, summed over the later passes
  double reread_rounds = 0;    ///< of the later passes; in each, the threads wait for the row or for its weights
  double special_ops = 0;      ///< for each element
  double shared_passes = 0;    ///< of the row, to or from shared memory
  double reduction_steps = 0;  ///< shuffles and barriers, one after another
  bool narrow = false;         ///< its rows are not aligned, so it moves their ends and its weights element by element
  bool writes = true;
};

PricedPlan lower_rows(const RowKernel& kernel, const Request<RowwiseProblem>& request);

}  // namespace tilecast
