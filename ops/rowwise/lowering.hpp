#pragma once

#include <initializer_list>
#include <string_view>

#include "ops/request.hpp"
#include "ops/rowwise/problem.hpp"

// Kernels that reduce each row of a matrix, and then write it out again.
namespace tilecast {

/// Where a row lies between a kernel's passes over it.
enum class RowStore { registers, shared, global };

struct RowKernel {
  std::string_view code;  ///< whose instructions were counted
  BlockResources block;
  int rows = 1;             ///< in a block
  int lanes = 0;            ///< that share a row
  int vector = 1;           ///< adjacent elements of a thread's access
  int in_flight = 1;        ///< accesses that a thread has under way in the first pass
  int later_in_flight = 1;  ///< and in the others
  int leftover_vector = 0;  ///< of the loop that takes what whole rounds leave of a row, if there is one
  int passes = 2;           ///< of which the last writes, unless it is the only one
  RowStore kept = RowStore::registers;
  int reductions = 1;      ///< one after another
  double special_ops = 0;  ///< for each element
  bool writes = true;
};

/// By the usual count for each element. Throws an InputError if there are too many.
Count row_flops(const RowwiseProblem& problem);

/// The plan of these launches, of which the last writes the result.
Lowered lower_rows(std::string_view family, std::initializer_list<RowKernel> kernels,
                   const Request<RowwiseProblem>& request);

}  // namespace tilecast
