#include "kernels/core/timing.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <stdexcept>
#include <vector>

namespace tilecast {

double median(std::span<const double> values) {
  assert(!values.empty());
  std::vector<double> sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

Timing summarize(std::span<const Activity> launches, std::int64_t calls, std::int64_t calls_per_sample) {
  assert(calls >= timed_repeats * calls_per_sample);
  const bool untimed = std::ranges::any_of(launches, [](const Activity& launch) { return launch.start_ns == 0; });
  if (launches.empty() || std::ssize(launches) % calls != 0 || untimed) {
    throw std::runtime_error("the profiler lost records: it reported " + std::to_string(launches.size()) +
                             " launches for " + std::to_string(calls) + " calls");
  }
  const std::size_t per_call = launches.size() / calls;
  const std::size_t per_sample = per_call * calls_per_sample;
  const auto timed = launches.last(timed_repeats * per_sample);
  std::array<double, timed_repeats> samples{};
  for (std::size_t i = 0; i < timed.size(); ++i) samples[i / per_sample] += timed[i].duration_us / calls_per_sample;
  std::ranges::sort(samples);

  const double time_us = median(samples);
  return {.time_us = time_us,
          .spread = (samples[timed_repeats - 2] - samples[1]) / time_us,
          .launches = static_cast<int>(per_call),
          .memsets = static_cast<int>(std::ranges::count(launches.last(per_call), 0, &Activity::threads)),
          .main = std::ranges::max(launches.last(per_call), {}, &Activity::duration_us)};
}

double burst_pause_us(double busy_us) {
  constexpr double harmless_us = 300;  // the host's own gaps already rest the card after a call this short
  constexpr double longest_pause_us = 30e3;
  return busy_us > harmless_us ? std::min(2 * busy_us, longest_pause_us) : 0;
}

Replay plan_replay(double call_us) {
  assert(call_us > 0);
  constexpr double sample_us =
      sustained_us / 2 / timed_repeats;  // the clock swings under the cap: sample a whole second
  constexpr double most_calls_per_graph = 40;
  const double calls = std::ceil(sample_us / call_us);
  const double per_graph = std::min(calls, most_calls_per_graph);
  return {static_cast<int>(per_graph), static_cast<int>(std::ceil(calls / per_graph))};
}

double clock_mhz(std::span<const ClockStamp> before, std::span<const ClockStamp> after) {
  assert(before.size() == after.size());
  std::vector<double> rates;
  for (std::size_t sm = 0; sm < before.size(); ++sm) {
    if (before[sm].time_ns == 0 || after[sm].time_ns <= before[sm].time_ns) continue;
    rates.push_back(1e3 * (after[sm].cycles - before[sm].cycles) / (after[sm].time_ns - before[sm].time_ns));
  }
  return rates.empty() ? 0 : median(rates);
}

}  // namespace tilecast
