#include "network/layers/training.hpp"

#include <algorithm>

#include "ops/conv/lowering.hpp"
#include "ops/implementations.hpp"

namespace tilecast {
namespace {

/// A convolution of the output's gradient, with the channels swapped. With a stride, a pixel of the image meets only
/// one in stride² of the filter's places, which is as much work, and as many bytes, as so many fewer channels.
Lowered lower_image_gradient(const ConvProblem& conv, const Hardware& hardware) {
  const ConvShape shape = conv_shape(conv);
  const auto unit = static_cast<Count>(widest_access_bytes / element_bytes(conv.dtype));
  const Count channels = ceil_div(conv.out_channels, conv.stride * conv.stride);
  const ConvProblem swapped{.kernel = ops::conv2d,
                            .dtype = conv.dtype,
                            .batch = conv.batch,
                            .in_channels = conv.stride > 1 ? round_up(channels, unit) : channels,
                            .out_channels = conv.in_channels,
                            .height = conv.height,
                            .width = conv.width,
                            .filter = conv.filter};
  Lowered lowered = lower({swapped}, hardware);
  if (auto* plan = std::get_if<PricedPlan>(&lowered))
    plan->flops = checked_product("operations", {2, shape.pixels, conv.out_channels, shape.depth});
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
  Plan facts = *plan->facts;
  const Bytes gathered = element_bytes(conv.dtype) * matmul.n * matmul.k;
  const double covered = std::min(covered_image_bytes(conv) / gathered, 1.0);
  const std::size_t taps = b_runs_along_k(matmul.layout) ? 1 : 2;
  Side& side = access_to("b", facts.launches[plan->main_launch]).box[taps];
  side.wraps = true;
  Count& length = std::ranges::find(facts.arrays, "b", &Array::name)->shape[taps];
  length = std::min(length, round_up(std::max<Count>(std::llround(covered * length), side.size), unit));
  plan->compulsory_read_bytes -= (1 - covered) * gathered;
  plan->flops = checked_product("operations", {2, shape.pixels, conv.out_channels, shape.depth});
  return repriced(std::move(*plan), std::move(facts), hardware);
}

}  // namespace

Lowered lower_conv_gradient(const ConvGradient& gradient, const Hardware& hardware) {
  return (gradient.of_filters ? lower_filter_gradient : lower_image_gradient)(gradient.conv.as<ConvProblem>(),
                                                                              hardware);
}

// Each score has one exponential, so those count the scores.
Lowered with_attention_dropout(Lowered attention, const Hardware& hardware) {
  constexpr double draw_ops = 6;  // as in FlashAttention-2: seven Philox rounds give sixteen bytes; and the choice
  auto* plan = std::get_if<PricedPlan>(&attention);
  if (plan == nullptr) return attention;
  Plan facts = *plan->facts;
  for (Role& role : facts.launches[plan->main_launch].roles) {
    for (Action& action : role.loop) action.work.fma += draw_ops * action.work.special;
  }
  return repriced(std::move(*plan), std::move(facts), hardware);
}

}  // namespace tilecast
