#include "kernels/core/timing.hpp"

#include <vector>

#include "tests/support/catch.hpp"

namespace tilecast {
namespace {

/// Calls that are each a memset of 1 µs and a kernel of the given length.
std::vector<Activity> calls_of(const std::vector<double>& kernel_us) {
  std::vector<Activity> launches;
  for (const double duration : kernel_us) {
    launches.push_back({"memset", launches.size() + 1, 1});
    launches.push_back({"kernel", launches.size() + 1, duration, {1, 1, 1}, 128});
  }
  return launches;
}

/// Samples that lie `noise` above and below 100 µs in turn, with one at 100 µs in each batch.
std::vector<double> noisy(int batches, double noise_us) {
  std::vector<double> samples(static_cast<std::size_t>(batches) * batch_repeats);
  for (int at = 0; at < std::ssize(samples); ++at)
    samples[at] = 100 + (at % batch_repeats == 0 ? 0 : at % 2 == 0 ? noise_us : -noise_us);
  return samples;
}

TEST_CASE("a quiet measurement stops after one batch, and a noisy one goes on") {
  CHECK_FALSE(has_settled(std::vector<double>(batch_repeats - 1, 100)));
  CHECK(has_settled(noisy(1, 0.4)));
  CHECK_FALSE(has_settled(noisy(1, 0.55)));
  CHECK(has_settled(noisy(2, 0.55)));
}

TEST_CASE("noise that no longer changes has settled, however large") {
  CHECK_FALSE(has_settled(noisy(2, 10)));
  CHECK(has_settled(noisy(3, 10)));
  std::vector<double> growing = noisy(1, 5);
  for (const double sample : noisy(2, 20)) growing.push_back(sample);
  CHECK_FALSE(has_settled(growing));
}

TEST_CASE("a measurement stops at the clock's resolution, after a second, or after nine batches") {
  CHECK(has_settled(std::vector{2.0, 2.016, 1.984, 2.016, 1.984, 2.016, 1.984}));
  CHECK(has_settled(std::vector{1e5, 2e5, 3e5, 1e5, 2e5, 3e5, 2e5}));
  std::vector<double> drifting;
  while (!has_settled(drifting)) drifting.push_back(100.0 + drifting.size());
  CHECK(drifting.size() == most_repeats);
}

TEST_CASE("a time is the median of the summed launches of the last calls") {
  const Timing timing = summarize(calls_of({500, 400, 12, 9, 90, 10, 8, 11, 7}), 9, 7);
  CHECK(timing.time_us() == 11);
  CHECK(timing.launches == 2);
  CHECK(timing.memsets == 1);
  CHECK(timing.main.name == "kernel");
  CHECK(timing.main.duration_us == 7);
}

TEST_CASE("the spread leaves out the fastest and the slowest sample") {
  CHECK(summarize(calls_of({1, 8, 9, 9, 9, 10, 900}), 7, 7).spread() == Approx(0.2));
}

TEST_CASE("a sustained sample is the mean of its calls") {
  std::vector<double> durations(6, 100.0);
  for (int sample = 0; sample < batch_repeats; ++sample) durations.insert(durations.end(), {2, 6});
  CHECK(summarize(calls_of(durations), 20, 7, 2).time_us() == 5);
}

TEST_CASE("lost or untimed records are an error, never a shorter time") {
  std::vector<Activity> launches = calls_of(std::vector<double>(9, 5.0));
  SECTION("one missing") { launches.pop_back(); }
  SECTION("all missing") { launches.clear(); }
  SECTION("no timestamp") { launches[3].start_ns = 0; }
  CHECK_THROWS_WITH(summarize(launches, 9, 7), mentions("lost records"));
}

TEST_CASE("a burst rests twice as long as it worked, within limits") {
  CHECK(burst_pause_us(100) == 0);
  CHECK(burst_pause_us(1000) == 2000);
  CHECK(burst_pause_us(1e6) == 30e3);
}

TEST_CASE("sustained samples cover the second half of the load") {
  const double call_us = GENERATE(1.5, 30.0, 170.0, 9000.0);
  const Replay replay = plan_replay(call_us);
  const double sampled_us = batch_repeats * call_us * replay.calls_per_graph * replay.graphs_per_sample;
  CHECK(sampled_us >= sustained_us / 2);
  CHECK(sampled_us <= 0.55 * sustained_us);
  CHECK(replay.calls_per_graph <= 40);
}

TEST_CASE("a call longer than a sample is a sample of its own") {
  const Replay replay = plan_replay(5e6);
  CHECK(replay.calls_per_graph * replay.graphs_per_sample == 1);
}

TEST_CASE("the clock compares each SM with itself, and skips SMs with one stamp") {
  const std::vector<ClockStamp> before{{1000, 500}, {900000, 500}, {}, {70, 500}};
  const std::vector<ClockStamp> after{{2700, 1500}, {901900, 1500}, {123456, 1500}, {}};
  CHECK(clock_mhz(before, after) == Approx(1800));
  CHECK(clock_mhz(after, before) == 0);
}

}  // namespace
}  // namespace tilecast
