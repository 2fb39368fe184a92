#pragma once

#include <algorithm>
#include <string_view>

#include "ops/elementwise/problem.hpp"
#include "ops/shared/stream_geometry.hpp"

// The rules of our elementwise kernel, which the runner and the performance model both follow. An objection is empty if
// the kernel can run the case.
namespace tilecast {

inline constexpr int bias_row = 1024;  ///< an elementwise `bias` repeats after this many elements
/// What makes an elementwise problem malformed for any implementation.
constexpr std::string_view elementwise_fault(const ElementwiseProblem& problem) {
  if (problem.chain.empty()) return "op needs an operation; the one that does nothing is copy";
  if (std::ranges::count(problem.chain, Op::maxpool) > 0) return "maxpool needs an image: it is an epilogue of conv2d";
  if (std::ranges::count(problem.chain, Op::swiglu) > 0)
    return "swiglu is an epilogue of gemm; on two arrays it is silu+mul";
  if (problem.divergence > warp_threads) return "divergence can be at most 32, a path for each thread of a warp";
  return "";
}

constexpr std::string_view elementwise_objection(const ElementwiseProblem& problem, int warps, bool fuse) {
  if (!is_power_of_two_in(warps, 1, 16)) return "warps must be a power of two up to 16";
  if (fuse && count_inputs(problem.chain, SecondInput::array) > 8) return "a fused chain can add or multiply 8 arrays";
  return float_type_objection(problem.dtype);
}

}  // namespace tilecast
