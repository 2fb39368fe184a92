#include "network/layers/training.hpp"

#include <algorithm>

#include "ops/conv/lowering.hpp"
#include "ops/implementations.hpp"

namespace tilecast {
namespace {

/// A convolution of the output's gradient, with the channels swapped. With a stride, each place of the filter adds to
/// one of stride² grids of pixels, so the GEMMs are as many as forwards and the results stride² times more.
Lowered lower_image_gradient(const ConvProblem& conv, const Hardware& hardware) {
  const ConvShape shape = conv_shape(conv);
  const ConvProblem swapped{.kernel = ops::conv2d,
                            .dtype = conv.dtype,
                            .batch = conv.batch,
                            .in_channels = conv.out_channels,
                            .out_channels = conv.in_channels,
                            .height = shape.height,
                            .width = shape.width,
                            .filter = conv.filter};
  Lowered lowered = lower({swapped}, hardware);
  PricedPlan* plan = std::get_if<PricedPlan>(&lowered);
  if (plan == nullptr) return lowered;
  const double growth = 1.0 * conv.height * conv.width / (shape.height * shape.width);
  PricedLaunch& launch = plan->launches[plan->main_launch];
  launch.operands[result_operand].size *= growth;
  plan->compulsory_write_bytes *= growth;
  for (PricedRole& role : launch.roles) {
    for (PricedAction& action : role.actions) action.bytes[result_operand] *= growth;
  }
  return lowered;
}

/// A GEMM that sums over all pixels. Its second operand is gathered from the images, so all but the first read of a
/// pixel hit in L2.
Lowered lower_filter_gradient(const ConvProblem& conv, const Hardware& hardware) {
  const ConvShape shape = conv_shape(conv);
  const auto unit = static_cast<Count>(widest_access_bytes / element_bytes(conv.dtype));
  const GemmProblem matmul{.dtype = conv.dtype,
                           .m = round_up(conv.out_channels, unit),
                           .n = conv.filter * conv.filter * round_up(conv.in_channels, unit),
                           .k = shape.pixels,
                           .layout = facts(conv.dtype).bits < 16 ? Layout::nt : Layout::tn};
  Lowered lowered = lower({matmul}, hardware);
  PricedPlan* plan = std::get_if<PricedPlan>(&lowered);
  if (plan == nullptr) return lowered;
  PricedOperand& images = plan->launches[plan->main_launch].operands[1];
  const Bytes covered = std::min(covered_image_bytes(conv), images.size);
  plan->compulsory_read_bytes -= images.size - covered;
  images.size = covered;
  plan->flops = checked_product("operations", {2, shape.pixels, conv.out_channels, shape.depth});
  return lowered;
}

}  // namespace

Lowered lower_conv_gradient(const ConvGradient& gradient, const Hardware& hardware) {
  return (gradient.of_filters ? lower_filter_gradient : lower_image_gradient)(gradient.conv.as<ConvProblem>(),
                                                                              hardware);
}

// Each score has one exponential, so those count the scores.
void add_attention_dropout(PricedPlan& plan) {
  constexpr double draw_ops = 25;  // a quarter of ten Philox rounds, which give four numbers, and the choice
  for (PricedRole& role : plan.launches[plan.main_launch].roles) {
    for (PricedAction& action : role.actions) action.work.fma_ops += draw_ops * action.work.special_ops;
  }
}

}  // namespace tilecast
