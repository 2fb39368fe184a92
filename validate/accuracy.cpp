#include "validate/accuracy.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <numeric>

namespace tilecast {
namespace {

/// Interpolates between the two nearest ranks. Reorders the values, but does not pay for a whole sort.
double quantile(std::vector<double>& values, double fraction) {
  const double rank = fraction * (values.size() - 1);
  const auto below = values.begin() + static_cast<std::ptrdiff_t>(rank);
  std::nth_element(values.begin(), below, values.end());
  const double above = below + 1 == values.end() ? *below : *std::min_element(below + 1, values.end());
  return std::lerp(*below, above, rank - std::floor(rank));
}

}  // namespace

void ErrorTally::add(double predicted, double measured) {
  const double error = error_pct(predicted, measured);
  absolute_pct_.push_back(std::abs(error));
  signed_sum_pct_ += error;
}

void ErrorTally::add_time(double time_us, double measured_us, double roofline_us, bool in_range) {
  add(time_us, measured_us);
  ++times_;
  in_range_ += in_range ? 1 : 0;
  roofline_sum_pct_ += std::abs(error_pct(roofline_us, measured_us));
}

Accuracy ErrorTally::accuracy() const {
  assert(!absolute_pct_.empty());
  std::vector<double> errors = absolute_pct_;
  Accuracy result{.cases = std::ssize(errors),
                  .mean_pct = std::reduce(errors.begin(), errors.end()) / errors.size(),
                  .median_pct = quantile(errors, 0.5),
                  .p90_pct = quantile(errors, 0.9),
                  .worst_pct = std::ranges::max(errors),
                  .bias_pct = signed_sum_pct_ / errors.size()};
  if (times_ > 0) {
    result.roofline_pct = roofline_sum_pct_ / times_;
    result.in_range_pct = 100.0 * in_range_ / times_;
  }
  return result;
}

double rounded_pct(double percent) { return std::round(100 * percent) / 100 + 0.0; }  // the sum turns -0 into 0

void append_accuracy(Record& record, const Accuracy& accuracy) {
  record.set("cases", accuracy.cases);
  record.set("mean_pct", rounded_pct(accuracy.mean_pct));
  record.set("median_pct", rounded_pct(accuracy.median_pct));
  record.set("p90_pct", rounded_pct(accuracy.p90_pct));
  record.set("worst_pct", rounded_pct(accuracy.worst_pct));
  record.set("bias_pct", rounded_pct(accuracy.bias_pct));
  if (accuracy.roofline_pct) record.set("roofline_pct", rounded_pct(*accuracy.roofline_pct));
  if (accuracy.in_range_pct) record.set("in_range_pct", rounded_pct(*accuracy.in_range_pct));
}

}  // namespace tilecast
