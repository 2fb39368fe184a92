#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "ops/gemm/cast.hpp"
#include "ops/gemm/operator.hpp"
#include "ops/gemm/storage.hpp"
#include "ops/words.hpp"

namespace tilecast {
namespace {

constexpr Count most_rows_tried = 32768;
constexpr double least_gain = 1.03;  // a smaller one is within the model's error

std::optional<double> time_us_of(const Case& request, const Inquiry& subject) {
  const Outcome outcome = subject.predict(request);
  const auto* prediction = std::get_if<Prediction>(&outcome);
  return prediction != nullptr ? std::optional(prediction->time_us) : std::nullopt;
}

/// The same GEMM in the usual library, with 16-bit operands.
Case widened(const Case& narrow, const Hardware& hardware) {
  Case wide{.problem = narrow.problem, .conditions = narrow.conditions, .engine = narrow.engine};
  auto& problem = wide.problem.as<GemmProblem>();
  if (facts(problem.dtype).bits < 16) problem.dtype = is_before_ampere(hardware) ? DType::fp16 : uncast_type;
  if (problem.out_dtype != DType::fp32) problem.out_dtype = std::nullopt;
  problem.weight_dtype = std::nullopt;
  problem.scaling = std::nullopt;
  problem.group_size = std::nullopt;
  problem.quantize = false;
  return wide;
}

/// The runs of powers of two at which the case is the faster, each left to its library's choice of tile.
std::string paying_rows(Case narrow, const Inquiry& subject) {
  narrow.engine = Engine::model;
  narrow.schedule = {};
  std::vector<std::pair<Count, Count>> runs;
  for (Count m = 1; m <= most_rows_tried; m *= 2) {
    narrow.problem.as<GemmProblem>().m = m;
    const auto narrow_us = time_us_of(narrow, subject);
    const auto wide_us = time_us_of(widened(narrow, subject.hardware), subject);
    if (!narrow_us || !wide_us || *wide_us < least_gain * *narrow_us) continue;
    if (runs.empty() || 2 * runs.back().second != m) runs.emplace_back(m, m);
    runs.back().second = m;
  }
  std::vector<std::string> texts;
  texts.reserve(runs.size());
  for (const auto& [first, last] : runs)
    texts.push_back(first == last ? std::to_string(first) : fmt::format("{} to {}", first, last));
  return texts.empty() ? "at none" : fmt::format("at {}", fmt::join(texts, ", "));
}

}  // namespace

std::vector<Cause> break_even_causes(const Inquiry& subject) {
  const auto& problem = subject.request.problem.as<GemmProblem>();
  const bool casts = facts(problem.dtype).bits < 16 && output_type(problem) != DType::int32;
  if (problem.sparse || (!casts && !has_narrow_weights(problem))) return {};
  const Case wide = widened(subject.request, subject.hardware);
  const auto wide_us = time_us_of(wide, subject);
  if (!wide_us) return {};

  Case whole = subject.request;
  std::string lead =
      fmt::format("With {} weights it takes {}", name(weight_type(problem)), microseconds(subject.prediction.time_us));
  double cost_us = std::max(subject.prediction.time_us - *wide_us, 0.0);
  if (casts) {
    Case bare = subject.request;
    bare.problem.as<GemmProblem>().quantize = false;
    whole.problem.as<GemmProblem>().quantize = true;
    const auto bare_us = time_us_of(bare, subject);
    const auto whole_us = time_us_of(whole, subject);
    if (!bare_us || !whole_us) return {};
    lead = fmt::format("In {} it takes {}, or {} with the cast of its input (--quantize)", name(problem.dtype),
                       microseconds(*bare_us), microseconds(*whole_us));
    cost_us = problem.quantize ? std::max(*whole_us - *bare_us, 0.0) : 0;
  }
  return {{"break-even",
           fmt::format("{}, against {} in {}. Of m = 1, 2, 4 ... {}, that pays {}{}{}.", lead, microseconds(*wide_us),
                       name(wide.problem.dtype()), most_rows_tried, paying_rows(whole, subject),
                       casts ? ", the cast included" : "",
                       subject.request.schedule == Schedule{} ? "" : ", if each has its best schedule"),
           cost_us, true}};
}

}  // namespace tilecast
