#include "kernels/core/timing.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <stdexcept>
#include <utility>
#include <vector>

namespace tilecast {

double Timing::spread() const {
  std::vector<double> sorted = samples_us;
  std::ranges::sort(sorted);
  const std::size_t left_out = sorted.size() / batch_repeats;
  return (sorted[sorted.size() - 1 - left_out] - sorted[left_out]) / time_us();
}

Timing summarize(std::span<const Activity> launches, std::int64_t calls, int samples, std::int64_t calls_per_sample) {
  assert(calls >= samples * calls_per_sample);
  const bool untimed = std::ranges::any_of(launches, [](const Activity& launch) { return launch.start_ns == 0; });
  if (launches.empty() || std::ssize(launches) % calls != 0 || untimed) {
    throw std::runtime_error("the profiler lost records: it reported " + std::to_string(launches.size()) +
                             " launches for " + std::to_string(calls) + " calls");
  }
  const std::size_t per_call = launches.size() / calls;
  const std::size_t per_sample = per_call * calls_per_sample;
  const auto timed = launches.last(samples * per_sample);
  std::vector<double> sums(samples);
  for (std::size_t i = 0; i < timed.size(); ++i) sums[i / per_sample] += timed[i].duration_us / calls_per_sample;
  return {.samples_us = std::move(sums),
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
      sustained_us / 2 / batch_repeats;  // the clock swings under the cap: sample a whole second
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
