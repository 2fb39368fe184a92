#pragma once

#include "ops/conv/implementations.hpp"
#include "ops/conv/shape.hpp"
#include "ops/gemm/lowering.hpp"

namespace tilecast {

enum ConvOperand { image_operand, filter_operand, result_operand };

/// Throws an InputError for a convolution that has no output, or sizes past the limits.
void check_convolution(const ConvProblem& conv);

Bytes filter_bytes(const ConvProblem& conv);

/// The bytes of the images, and of the part of them that the filter passes over.
Bytes image_bytes(const ConvProblem& conv);
Bytes covered_image_bytes(const ConvProblem& conv);

/// Gives a plan that was lowered from a GEMM the operations, inputs and useful share of the convolution itself.
void describe_as_convolution(const ConvProblem& conv, const GemmProblem& matmul, PricedPlan& plan);

/// How a kernel fetches a step's part of the image.
struct Gather {
  double fetched_share = 1;  ///< of its tile of A; less if it fetches a pixel once for all places of the filter
  PricedWork step{};         ///< beyond the GEMM's: mostly to find the pixels and test them against the edges
};

/// The plan of a kernel that gathers the rows of A from the image as it goes. `matmul` may be padded.
PricedPlan lower_implicit_gemm(const GemmKernel& kernel, const GemmProblem& matmul, const Gather& gather,
                               const Request<ConvProblem>& request);

}  // namespace tilecast
