#pragma once

#include <vector>

#include "kernels/device/gemm_arguments.cuh"
#include "kernels/ops/workload.hpp"
#include "model/gemm/epilogue_rules.hpp"

namespace tilecast {

/// A GEMM or a convolution with its epilogue.
struct FusedCase {
  Problem whole;
  Problem fused;  ///< with only the operations that share its launch
  Chain apart;
};

/// Reads the case's `epilogue` and `fuse`. Throws an InputError for a chain that cannot follow the problem.
FusedCase read_epilogue(const CaseFields& fields, Problem problem);

/// Adds the programs of the operations that are launched apart.
std::vector<Program> with_programs_apart(const FusedCase& asked, std::vector<Program> programs);

/// The whole call. `product` makes the launches of the product and its fused operations, for arguments in which C may
/// have become a buffer on the way.
Call with_launches_apart(Testbed& testbed, const FusedCase& asked, GemmArguments arguments,
                         const std::function<Call(const GemmArguments&)>& product);

}  // namespace tilecast
