#include <fmt/core.h>

#include <algorithm>

#include "ops/gemm/storage.hpp"
#include "ops/grouped_gemm/routing.hpp"
#include "ops/moe/operator.hpp"
#include "ops/words.hpp"

namespace tilecast {
namespace {

Cause routing_cause(const Inquiry& subject) {
  const auto& layer = subject.request.problem.as<MoeProblem>();
  const std::vector<Count> rows = skewed_rows(gate_and_up(layer));
  const auto first_touched = std::ranges::upper_bound(rows, 0);
  const Count touched = rows.end() - first_touched;
  const Bytes weights =
      3.0 * touched * layer.hidden * layer.intermediate * b_element_bytes(as_gemm(gate_and_up(layer)));
  const double read_us = weights / (1e3 * subject.hardware.dram.bandwidth_gb_s * subject.hardware.dram.read_achieved);
  return {"experts",
          fmt::format("The tokens touch {} of the {}, with {}{} each. Reading those {} of weights takes {}.", touched,
                      number_of_things(layer.experts, "expert"),
                      *first_touched < rows.back() ? fmt::format("{} to ", *first_touched) : "",
                      number_of_things(rows.back(), "row"), prefixed(weights, "B"), microseconds(read_us)),
          subject.prediction.bound == "dram" ? std::min(read_us, subject.prediction.time_us) : 0, true};
}

Cause small_launches_cause(const Inquiry& subject, const PricedPlan& plan) {
  const std::vector<double> times = subject.launch_times_us(plan);
  double routing_us = 0;
  double passes_us = 0;
  for (std::size_t index = 0; index < times.size(); ++index) {
    const std::string& launch = plan.facts->launches[index].name;
    if (launch == "route" || launch == "align" || launch == "sort") routing_us += times[index];
    if (launch.starts_with("cast") || launch == "swiglu" || launch == "sum") passes_us += times[index];
  }
  return {"between",
          fmt::format("Beside the two GEMMs, picking the experts and sorting the rows takes {}, and {}SwiGLU and the "
                      "weighted sum take {}.",
                      microseconds(routing_us), facts(subject.request.problem.dtype()).bits <= 8 ? "the casts, " : "",
                      microseconds(passes_us)),
          routing_us + passes_us};
}

}  // namespace

std::vector<Cause> layer_causes(const Inquiry& subject, const PricedPlan& plan) {
  std::vector<Cause> causes{routing_cause(subject), small_launches_cause(subject, plan)};
  Case even = subject.request;
  if (std::exchange(even.problem.as<MoeProblem>().skew, 0) > 0) {
    causes.push_back(
        compared("skew", "Skewed routing leaves more tiles part-filled.", "With even routing", even, subject));
  }
  return causes;
}

std::vector<Suggestion> layer_suggestions(const Inquiry& subject) {
  Case changed = subject.request;
  auto& layer = changed.problem.as<MoeProblem>();
  if (facts(layer.weight_dtype.value_or(layer.dtype)).bits != 16) return {};
  layer.dtype = DType::fp8;
  layer.weight_dtype.reset();
  layer.scaling = Scaling::block;
  changed.schedule = {};
  return {{Fix::Kind::precision, "use fp8 with block scales, if its precision will do", changed}};
}

}  // namespace tilecast
