// What a stride, a branch, a missing swizzle or a missing fusion costs, against the recorded pairs.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "analysis/predict.hpp"
#include "fit/samples.hpp"
#include "model/hardware/spec.hpp"
#include "ops/elementwise/problem.hpp"
#include "ops/options/records.hpp"
#include "tests/support/catch.hpp"

using namespace tilecast;

namespace {

constexpr double shortest_us = 3;  // below it, docs/accuracy.md says how far off a stride can be

std::string key_of(const Case& request) {
  const Record record = case_record(request);
  std::string key;
  for (const Field& field : record.fields()) key.append(cell_text(field.value)).append(" ");
  return key;
}

/// The errors of the predicted ratios between recorded cases and the same ones after `cure`.
std::vector<double> ratio_errors(const std::string& table, void (*cure)(Case&)) {
  const Hardware hardware = load_hardware("h100");
  const std::vector<Sample> samples = read_samples(TILECAST_SOURCE_DIR "/validate/recorded/h100/" + table + ".csv");
  std::map<std::string, const Sample*> by_case;
  for (const Sample& sample : samples) by_case[key_of(sample.request)] = &sample;
  const auto over_measured = [&](const Sample& sample) {
    return std::get<Prediction>(predict(sample.request, hardware)).time_us / sample.time_us.value();
  };
  std::vector<double> errors;
  for (const Sample& sample : samples) {
    Case cured = sample.request;
    cure(cured);
    const auto other = by_case.find(key_of(cured));
    if (other != by_case.end() && other->second != &sample && sample.time_us >= shortest_us)
      errors.push_back(std::abs(over_measured(sample) / over_measured(*other->second) - 1));
  }
  return errors;
}

template <Count ElementwiseProblem::* Size>
void set_to_one(Case& request) {
  if (request.problem.kernel == ops::elementwise) request.problem.as<ElementwiseProblem>().*Size = 1;
}

}  // namespace

TEST_CASE("the cost of a stride, a branch or a missing fusion is predicted within 15%, on pairs that no fit has seen") {
  using Cure = void (*)(Case&);
  const std::map<std::string, Cure> cures{{"fusion", [](Case& c) { c.conditions.fuse = true; }},
                                          {"stride", set_to_one<&ElementwiseProblem::stride>},
                                          {"divergence", set_to_one<&ElementwiseProblem::divergence>}};
  for (const auto& [fault, cure] : cures) {
    INFO(fault);
    const std::vector<double> errors = ratio_errors("held_out_memory_pairs", cure);
    REQUIRE(errors.size() >= 20);
    CHECK(std::ranges::max(errors) < 0.15);
  }
}

TEST_CASE("the cost of bank conflicts is predicted within 7% on average") {
  const std::vector<double> errors = ratio_errors("held_out_memory_pairs", [](Case& c) {
    if (c.schedule.swizzle) c.schedule.swizzle = true;
  });
  REQUIRE(errors.size() >= 20);
  CHECK(std::reduce(errors.begin(), errors.end()) / errors.size() < 0.07);
}
