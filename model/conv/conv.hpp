#pragma once

#include "model/conv/shape.hpp"
#include "model/gemm/gemm.hpp"
#include "model/space/space.hpp"

namespace tilecast {

enum ConvOperand { image_operand, filter_operand, result_operand };

/// Throws an InputError for a convolution that has no output, or sizes past the limits.
void check_convolution(const Problem& conv);

Bytes filter_bytes(const Problem& conv);

/// The bytes of the images, and of the part of them that the filter passes over.
Bytes image_bytes(const Problem& conv);
Bytes covered_image_bytes(const Problem& conv);

/// Gives a plan that was lowered from a product the operations, inputs and useful share of the convolution itself.
void describe_as_convolution(const Problem& conv, const Problem& product, Plan& plan);

/// How a kernel fetches a step's part of the image.
struct Gather {
  double fetched_share = 1;  ///< of its tile of A; less if it fetches a pixel once for all places of the filter
  Work step{};               ///< beyond the product's: mostly to find the pixels and test them against the edges
};

/// The plan of a kernel that gathers the rows of A from the image as it goes. `product` may be padded.
Plan lower_implicit_gemm(const GemmKernel& kernel, const Problem& product, const Gather& gather,
                         const Request& request);

Lowered lower_cudnn_conv(const Request& request);
Lowered lower_direct_conv(const Request& request);
Lowered lower_im2col_conv(const Request& request);
Lowered lower_implicit_conv(const Request& request);

ScheduleSpace cudnn_conv_space(const Request& request);
ScheduleSpace direct_conv_space(const Request& request);
ScheduleSpace tensor_conv_space(const Request& request);  ///< of `im2col` and `implicit`

}  // namespace tilecast
