#pragma once

#include "ops/conv/implementations.hpp"
#include "ops/conv/shape.hpp"
#include "ops/gemm/lowering.hpp"

namespace tilecast {

/// Throws an InputError for a convolution that has no output, or sizes past the limits.
void check_convolution(const ConvProblem& conv);

Count conv_flops(const ConvProblem& conv);
Bytes filter_bytes(const ConvProblem& conv);

/// The bytes of the images, and of the part of them that the filter passes over.
Bytes image_bytes(const ConvProblem& conv);
Bytes covered_image_bytes(const ConvProblem& conv);

/// Gives a plan that was lowered from a GEMM the operations, inputs and useful share of the convolution itself.
void describe_as_convolution(const ConvProblem& conv, const GemmProblem& matmul, PricedPlan& plan);

/// The plan of a library's kernel that gathers the rows of A from the image as it goes. `depth` is that of its sums,
/// with the zeros that fill up its steps.
Lowered lower_implicit_gemm(const GemmKernel& kernel, Count depth, const Request<ConvProblem>& request);

}  // namespace tilecast
