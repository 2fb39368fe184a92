#include "kernels/core/stopping.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <numeric>
#include <vector>

namespace tilecast {
namespace {

constexpr double longest_us = 1e6;      // of device time, for all the samples together
constexpr double wanted_error = 0.003;  // of the median
constexpr double tick_us = 0.032;       // of the device's clock
constexpr double steady_noise = 0.05;

// For normal noise, the standard error of a median is this many median deviations over the root of the count.
constexpr double error_factor = 1.86;

double deviation(std::span<const double> samples) {
  const double middle = median(samples);
  std::vector<double> distances(samples.size());
  std::ranges::transform(samples, distances.begin(), [&](double sample) { return std::abs(sample - middle); });
  return median(distances);
}

}  // namespace

double median(std::span<const double> values) {
  assert(!values.empty());
  std::vector<double> sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

bool has_settled(std::span<const double> samples_us) {
  const auto count = static_cast<int>(samples_us.size());
  if (count < batch_repeats) return false;
  if (count >= most_repeats || std::reduce(samples_us.begin(), samples_us.end()) >= longest_us) return true;
  const double noise = deviation(samples_us);
  if (error_factor * noise / std::sqrt(count) <= std::max(wanted_error * median(samples_us), tick_us / 2)) return true;
  return count >= 3 * batch_repeats &&
         std::abs(deviation(samples_us.first(count - batch_repeats)) - noise) <= steady_noise * noise;
}

}  // namespace tilecast
