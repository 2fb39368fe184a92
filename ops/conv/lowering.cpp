#include "ops/conv/lowering.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/errors.hpp"

namespace tilecast {
namespace {

constexpr Count most_pixels = Count{1} << 40;

/// The lines of one side of the image that lie under the filter in any of its first `places` places.
Count covered_lines(const ConvProblem& conv, Count side, Count places) {
  const Count run = std::min(conv.filter, conv.stride);
  const auto before = [&](Count line) { return line / conv.stride * run + std::min(line % conv.stride, run); };
  const Count end = std::min(padding(conv) + side, (places - 1) * conv.stride + conv.filter);
  return std::max<Count>(before(end) - before(padding(conv)), 1);
}

}  // namespace

void check_convolution(const ConvProblem& conv) {
  const Count height = filter_places(conv, conv.height);
  const Count width = filter_places(conv, conv.width);
  if (height < 1 || width < 1) {
    throw InputError(
        fmt::format("the {0}x{0} filter is larger than the padded image, which is {1}x{2}; use a smaller --filter or "
                    "more --pad",
                    conv.filter, conv.height + 2 * padding(conv), conv.width + 2 * padding(conv)));
  }
  if (has_pool(conv.chain) && std::min(height, width) < pool_side) {
    throw InputError(fmt::format("maxpool takes {0}x{0} outputs at a time, and the convolution gives only {1}x{2}",
                                 pool_side, height, width));
  }
  if (checked_product("products in a sum", {conv.filter, conv.filter, conv.in_channels}) > max_dimension)
    throw InputError(fmt::format("filter x filter x in-channels passes the limit of {}", max_dimension));
  if (checked_product("output pixels", {conv.batch, height, width}) > most_pixels)
    throw InputError(fmt::format("the batch's output pixels pass the limit of {}", most_pixels));
}

Bytes filter_bytes(const ConvProblem& conv) {
  return element_bytes(conv.dtype) * conv.out_channels * conv_shape(conv).depth;
}

Bytes image_bytes(const ConvProblem& conv) {
  return element_bytes(conv.dtype) * conv.batch * conv.height * conv.width * conv.in_channels;
}

Bytes covered_image_bytes(const ConvProblem& conv) {
  const ConvShape shape = conv_shape(conv);
  return element_bytes(conv.dtype) * conv.batch * covered_lines(conv, conv.height, shape.height) *
         covered_lines(conv, conv.width, shape.width) * conv.in_channels;
}

void describe_as_convolution(const ConvProblem& conv, const GemmProblem& matmul, PricedPlan& plan) {
  const ConvShape shape = conv_shape(conv);
  const Bytes covered = covered_image_bytes(conv);
  const Bytes operands = element_bytes(conv.dtype) * matmul.k * (matmul.m + matmul.n);
  plan.flops = checked_product("operations", {2, shape.pixels, conv.out_channels, shape.depth});
  plan.compulsory_read_bytes = std::max(plan.compulsory_read_bytes - operands, 0.0) + covered + filter_bytes(conv);
  plan.unread_bytes = image_bytes(conv) - covered;
  plan.compulsory_write_bytes *= 1.0 * shape.pixels / matmul.m * conv.out_channels / matmul.n;
  plan.tile_efficiency *= 1.0 * shape.pixels / matmul.m * conv.out_channels / matmul.n;
}

// The loads are those of the GEMM, but they fall on an array that is smaller by the filter's overlap with itself.
// So all but the first read of a pixel hit in L2.
PricedPlan lower_implicit_gemm(const GemmKernel& kernel, const GemmProblem& matmul, const Gather& gather,
                               const Request<ConvProblem>& request) {
  const ConvProblem& conv = request.problem;
  const Tuning& tuning = request.fitted[kernel.family];
  PricedPlan plan = lower_gemm(kernel, {matmul, request.pinned, request.hardware, request.fitted});
  describe_as_convolution(conv, matmul, plan);

  PricedLaunch& launch = plan.launches.front();
  PricedOperand& image = launch.operands[image_operand];
  const auto bytes = [&](Count elements) { return static_cast<Count>(element_bytes(conv.dtype) * elements); };
  const Count pixel_pitch = bytes(conv.in_channels) * (conv.stride > conv.filter ? 2 : 1);
  const Count run = std::min(bytes(kernel.tile_k), bytes(conv.in_channels));
  image.size = covered_image_bytes(conv);
  image.dram_cost = dram_cost({std::max<Count>(run, sector_bytes), pixel_pitch}, tuning);
  image.request_cost *= tuning.gather_cost;
  launch.operands[filter_operand].size = filter_bytes(conv);

  const double real_rows = 1.0 * conv_shape(conv).pixels / matmul.m;
  launch.operands[result_operand].size *= real_rows;
  const double step_flops = 2.0 * kernel.tile_m * kernel.tile_n * kernel.tile_k;
  for (PricedRole& role : launch.roles) {
    for (PricedAction& action : role.actions) {
      const PricedWork more = gather.step.times(action.work.matrix_flops / step_flops);
      action.work.fma_ops += more.fma_ops;
      action.work.shared_bytes += more.shared_bytes;
      action.work.wait += more.wait;
      action.bytes[image_operand] *= gather.fetched_share;
      action.bytes[result_operand] *= real_rows;
    }
  }
  return plan;
}

}  // namespace tilecast
