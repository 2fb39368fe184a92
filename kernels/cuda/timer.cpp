#include "kernels/cuda/timer.hpp"

#include <chrono>
#include <thread>

#include "base/errors.hpp"
#include "kernels/cuda/activity.hpp"
#include "kernels/cuda/memory.hpp"

namespace tilecast {
namespace {

using Microseconds = std::chrono::duration<double, std::micro>;
using HostClock = std::chrono::steady_clock;

constexpr int stamp_slots = 1024;  // for each side; SM numbers may have gaps
constexpr int flush_threads = 128;
constexpr int flush_block_bytes = 16 << 10;
constexpr int overwrite_block_bytes = 4 << 10;

double elapsed_us(HostClock::time_point since) { return Microseconds(HostClock::now() - since).count(); }

Owned<cudaGraphExec_t, cudaGraphExecDestroy> capture(cudaStream_t stream, const Call& enqueue) {
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  std::exception_ptr failure;
  try {
    enqueue();
  } catch (...) {
    failure = std::current_exception();  // the stream is of no use until its capture ends
  }
  cudaGraph_t graph = nullptr;
  const cudaError_t status = cudaStreamEndCapture(stream, &graph);
  const Owned<cudaGraph_t, cudaGraphDestroy> owner(graph);
  if (failure) std::rethrow_exception(failure);
  check(status);
  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiate(&executable, graph));
  return Owned<cudaGraphExec_t, cudaGraphExecDestroy>(executable);
}

/// Two events on a stream.
class Stopwatch {
 public:
  explicit Stopwatch(cudaStream_t stream) : stream_(stream) {
    for (Event& event : events_) {
      cudaEvent_t created = nullptr;
      check(cudaEventCreate(&created));
      event.reset(created);
    }
  }

  /// Waits for the work, and then rests the card for as long as `runs` of it ask.
  double time_us(const Call& enqueue, int runs) const {
    check(cudaEventRecord(events_[0].get(), stream_));
    enqueue();
    check(cudaEventRecord(events_[1].get(), stream_));
    check(cudaStreamSynchronize(stream_));
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, events_[0].get(), events_[1].get()));
    std::this_thread::sleep_for(Microseconds(burst_pause_us(1e3 * milliseconds * runs)));
    return 1e3 * milliseconds;
  }

 private:
  using Event = Owned<cudaEvent_t, cudaEventDestroy>;

  cudaStream_t stream_;
  std::array<Event, 2> events_;
};

/// The device's records since the last call, without those of the timer's own launches.
void take_launches(std::vector<Activity>& launches) {
  for (Activity& launch : take_activity()) {
    if (!launch.name.starts_with("timer_")) launches.push_back(std::move(launch));
  }
}

}  // namespace

Timer::Timer(Gpu& gpu)
    : gpu_(gpu),
      flush_(gpu.kernel({"timer.cu"}, "timer_flush")),
      overwrite_(gpu.kernel({"timer.cu"}, "timer_overwrite")),
      stamp_(gpu.kernel({"timer.cu"}, "timer_stamp")),
      flushed_(flush_bytes),
      stamps_(2 * sizeof(ClockStamp) * stamp_slots) {
  fill_random(gpu, DType::fp32, flushed_);
}

Timing Timer::time(const Call& call, const Conditions& conditions) {
  const bool cold = conditions.cache == Cache::cold;
  const bool sustained = conditions.load == Load::sustained;
  if (conditions.timer != TimerKind::device && sustained)
    throw InputError("a sustained load is measured with the device timer");
  if (conditions.timer == TimerKind::graph && cold)
    throw InputError("a graph's calls follow one another, so its cache is warm or rotating, not cold");
  Timing timing = sustained ? time_sustained(call, cold) : time_burst(call, cold);
  if (conditions.timer == TimerKind::device) return timing;
  stop_recording_activity();  // it delays each launch
  timing.samples_us = conditions.timer == TimerKind::graph ? graph_samples(call) : do_bench_samples(call);
  return timing;
}

std::vector<double> Timer::do_bench_samples(const Call& call) {
  if (overwritten_.bytes() == 0) overwritten_ = DeviceBuffer(flush_bytes);
  const Stopwatch stopwatch(gpu_.stream());
  std::vector<double> samples_us;
  while (!has_settled(samples_us)) {
    overwrite_.launch({flush_bytes / overwrite_block_bytes, flush_threads}, overwritten_.data());
    samples_us.push_back(stopwatch.time_us(call, 1));
  }
  return samples_us;
}

// An untimed replay goes first, so that the device never waits for the host to launch the timed one.
std::vector<double> Timer::graph_samples(const Call& call) const {
  const auto graph = capture(gpu_.stream(), [&] {
    for (int i = 0; i < graph_calls; ++i) call();
  });
  const auto replay = [&] { check(cudaGraphLaunch(graph.get(), gpu_.stream())); };
  const Stopwatch stopwatch(gpu_.stream());
  std::vector<double> samples_us;
  while (!has_settled(samples_us)) {
    replay();
    samples_us.push_back(stopwatch.time_us(replay, 2) / graph_calls);
  }
  return samples_us;
}

void Timer::flush_l2() const { flush_.launch({flush_bytes / flush_block_bytes, flush_threads}, flushed_.data()); }

Timing Timer::time_burst(const Call& call, bool cold) {
  begin();
  std::vector<Activity> launches;
  Timing timing;
  for (int repeat = 0; !has_settled(timing.samples_us); ++repeat) {
    // The clock is read around the last warm-up, so that no timed call has a neighbour that it would not have anyway.
    const bool clocked = repeat == warmup_repeats - 1;
    if (cold) flush_l2();
    const auto start = HostClock::now();
    if (clocked) stamp(0);
    call();
    if (clocked) stamp(1);
    gpu_.synchronize();
    std::this_thread::sleep_for(Microseconds(burst_pause_us(elapsed_us(start))));
    const int samples = repeat + 1 - warmup_repeats;
    if (samples <= 0 || samples % batch_repeats != 0) continue;
    take_launches(launches);
    timing = summarize(launches, repeat + 1, samples);
  }
  timing.sm_mhz = stamped_mhz();
  return timing;
}

Timing Timer::time_sustained(const Call& call, bool cold) {
  constexpr double flush_us = 100;  // roughly; it only sizes the samples
  const Replay replay = plan_replay(time_burst(call, cold).time_us() + (cold ? flush_us : 0));
  const auto graph = capture(gpu_.stream(), [&] {
    for (int i = 0; i < replay.calls_per_graph; ++i) {
      if (cold) flush_l2();
      call();
    }
  });
  Count samples = 0;
  const auto enqueue_sample = [&] {
    for (int i = 0; i < replay.graphs_per_sample; ++i) check(cudaGraphLaunch(graph.get(), gpu_.stream()));
    ++samples;
  };

  begin();
  const auto start = HostClock::now();
  do {  // heats the card until the timed samples would end the period
    enqueue_sample();
    gpu_.synchronize();
  } while (elapsed_us(start) / samples * (samples + batch_repeats) < sustained_us);
  stamp(0);
  for (int repeat = 0; repeat < batch_repeats; ++repeat) enqueue_sample();
  stamp(1);
  gpu_.synchronize();
  const Count calls_per_sample = Count{replay.calls_per_graph} * replay.graphs_per_sample;
  std::vector<Activity> launches;
  take_launches(launches);
  Timing timing = summarize(launches, samples * calls_per_sample, batch_repeats, calls_per_sample);
  timing.sm_mhz = stamped_mhz();
  return timing;
}

void Timer::begin() {
  record_activity();
  check(cudaMemsetAsync(stamps_.data(), 0, stamps_.bytes(), gpu_.stream()));
  gpu_.synchronize();
  take_activity();
}

void Timer::stamp(int side) const {
  stamp_.launch({gpu_.properties().multiProcessorCount},
                static_cast<ClockStamp*>(stamps_.data()) + Count{side} * stamp_slots, stamp_slots);
}

double Timer::stamped_mhz() const {
  const auto stamps = download<ClockStamp>(gpu_.stream(), stamps_.data(), stamps_.bytes() / sizeof(ClockStamp));
  return clock_mhz(std::span(stamps).first(stamp_slots), std::span(stamps).last(stamp_slots));
}

}  // namespace tilecast
