#include "validate/summary.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "validate/stored_case.hpp"

namespace tilecast {
namespace {

template <typename Add>
std::vector<FamilyAccuracy> by_family(std::span<const StoredCase> cases, const std::string& predicted_field,
                                      const std::string& measured_field, Add add) {
  std::map<std::string, std::vector<Comparison>> families;
  for (const StoredCase& row : cases) {
    if (!row.prediction || !row.measurement) continue;
    const auto predicted = number_in(*row.prediction, predicted_field);
    const double measured = number_in(*row.measurement, measured_field).value_or(0);
    if (predicted && measured > 0) families[row.family].push_back({&row, *predicted, measured});
  }
  std::vector<FamilyAccuracy> results;
  for (auto& [family, comparisons] : families) {
    ErrorTally tally;
    for (const Comparison& each : comparisons) add(tally, each);
    std::ranges::stable_sort(comparisons, std::greater{},
                             [](const Comparison& each) { return std::abs(error_pct(each.predicted, each.measured)); });
    results.push_back({family, tally.accuracy(), std::move(comparisons)});
  }
  return results;
}

}  // namespace

std::vector<FamilyAccuracy> time_accuracy(std::span<const StoredCase> cases) {
  return by_family(cases, "time_us", "measured_us", [](ErrorTally& tally, const Comparison& each) {
    const auto predicted = [&](std::string_view field) { return number_in(*each.row->prediction, field).value_or(0); };
    tally.add_time(each.predicted, each.measured, predicted("roofline_us"),
                   predicted("time_low_us") <= each.measured && each.measured <= predicted("time_high_us"));
  });
}

std::vector<FamilyAccuracy> traffic_accuracy(std::span<const StoredCase> cases, const std::string& field) {
  return by_family(cases, field, "measured_" + field,
                   [](ErrorTally& tally, const Comparison& each) { tally.add(each.predicted, each.measured); });
}

std::optional<Accuracy> repeatability(std::span<const StoredCase> cases) {
  std::optional<ErrorTally> tally;
  for (const StoredCase& row : cases) {
    const double before_us = number_in(row.given, "measured_before_us").value_or(0);
    const auto measured_us = row.measurement ? number_in(*row.measurement, "measured_us") : std::nullopt;
    if (before_us > 0 && measured_us) (tally ? *tally : tally.emplace()).add(*measured_us, before_us);
  }
  return tally ? std::optional(tally->accuracy()) : std::nullopt;
}

bool is_wrong(const StoredCase& row) {
  return row.measurement && cell_text((*row.measurement)["error"]).starts_with("wrong result");
}

}  // namespace tilecast
