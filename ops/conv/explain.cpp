#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "ops/conv/geometry.hpp"
#include "ops/conv/lowering.hpp"
#include "ops/conv/operator.hpp"
#include "ops/gemm/operator.hpp"
#include "ops/words.hpp"

namespace tilecast {
namespace {

Cause expansion_cause(const Inquiry& subject, const PricedPlan& plan) {
  const auto& conv = subject.request.problem.as<ConvProblem>();
  const std::vector<double> times = subject.launch_times_us(plan);
  const double time_us = std::reduce(times.begin(), times.begin() + plan.main_launch);
  const GemmProblem matmul = expanded_gemm(conv);
  const Bytes matrix = element_bytes(conv.dtype) * matmul.m * matmul.k;
  return {"expansion",
          fmt::format("im2col first writes out what lies under the filter at each place: a matrix of {}, {} times the "
                      "images. That takes {}, and the GEMM then reads it back.",
                      prefixed(matrix, "B"), figure(matrix / image_bytes(conv)), microseconds(time_us)),
          time_us};
}

/// A step has a fixed depth, and what the channels leave of it is zeros.
Cause depth_cause(const Inquiry& subject, const PricedPlan& plan) {
  const PricedLaunch& launch = plan.main();
  double step_flops = 0;
  for (const PricedRole& role : launch.roles) {
    for (const PricedAction& action : role.actions) step_flops += role.copies * action.work.matrix_flops;
  }
  const double on_outputs = step_flops * launch.grid.steps * launch.grid.tiles() * plan.tile_efficiency;
  const double wasted = 1 - plan.flops / on_outputs;
  const double wasted_us =
      wasted * std::ranges::find(subject.prediction.breakdown, "matrix", &TimeShare::name)->time_us;
  return {"channels",
          fmt::format("With {}, {} of each sum is zeros that fill up its steps, which is {} of matrix work.",
                      number_of_things(subject.request.problem.as<ConvProblem>().in_channels, "input channel"),
                      percentage(wasted), microseconds(wasted_us)),
          wasted_us};
}

}  // namespace

std::vector<Cause> conv_causes(const Inquiry& subject, const PricedPlan& plan) {
  std::vector<Cause> causes = epilogue_causes(subject.request.problem.as<ConvProblem>().chain, subject, plan);
  causes.push_back(depth_cause(subject, plan));
  if (subject.prediction.impl == "im2col") causes.push_back(expansion_cause(subject, plan));
  return causes;
}

std::vector<Suggestion> conv_suggestions(const Inquiry& subject) {
  std::vector<Suggestion> suggestions = epilogue_suggestions(subject);
  const auto& conv = subject.request.problem.as<ConvProblem>();
  const auto unit = static_cast<Count>(widest_access_bytes / element_bytes(conv.dtype));
  Case padded = subject.request;
  auto& aligned = padded.problem.as<ConvProblem>();
  aligned.in_channels = round_up(conv.in_channels, unit);
  aligned.out_channels = round_up(conv.out_channels, unit);
  std::vector<std::string> changes;
  if (aligned.in_channels != conv.in_channels)
    changes.push_back(fmt::format("the input channels to {}", aligned.in_channels));
  if (aligned.out_channels != conv.out_channels)
    changes.push_back(fmt::format("the output channels to {}", aligned.out_channels));
  if (!changes.empty())
    suggestions.push_back({Fix::Kind::padding, fmt::format("pad {}", fmt::join(changes, " and ")), padded});
  return suggestions;
}

}  // namespace tilecast
