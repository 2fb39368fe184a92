#include "kernels/cuda/timer.hpp"

#include <chrono>
#include <thread>

#include "kernels/cuda/activity.hpp"
#include "kernels/cuda/memory.hpp"

namespace tilecast {
namespace {

using Microseconds = std::chrono::duration<double, std::micro>;
using HostClock = std::chrono::steady_clock;

constexpr int stamp_slots = 1024;  // for each side; SM numbers may have gaps
constexpr int flush_threads = 128;
constexpr int flush_block_bytes = 16 << 10;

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

}  // namespace

Timer::Timer(Gpu& gpu)
    : gpu_(gpu),
      flush_(gpu.kernel({"timer.cu"}, "timer_flush")),
      stamp_(gpu.kernel({"timer.cu"}, "timer_stamp")),
      flushed_(flush_bytes),
      stamps_(2 * sizeof(ClockStamp) * stamp_slots) {
  fill_random(gpu, DType::fp32, flushed_);
}

Timing Timer::time(const Call& call, const Conditions& conditions) {
  const bool cold = conditions.cache == Cache::cold;
  return conditions.load == Load::sustained ? time_sustained(call, cold) : time_burst(call, cold);
}

void Timer::flush_l2() const { flush_.launch({flush_bytes / flush_block_bytes, flush_threads}, flushed_.data()); }

Timing Timer::time_burst(const Call& call, bool cold) {
  begin();
  for (int repeat = 0; repeat < warmup_repeats + timed_repeats; ++repeat) {
    // The clock is read around the last warm-up, so that no timed call has a neighbour that it would not have anyway.
    const bool clocked = repeat == warmup_repeats - 1;
    if (cold) flush_l2();
    const auto start = HostClock::now();
    if (clocked) stamp(0);
    call();
    if (clocked) stamp(1);
    gpu_.synchronize();
    std::this_thread::sleep_for(Microseconds(burst_pause_us(elapsed_us(start))));
  }
  return finish(warmup_repeats + timed_repeats, 1);
}

Timing Timer::time_sustained(const Call& call, bool cold) {
  constexpr double flush_us = 100;  // roughly; it only sizes the samples
  const Replay replay = plan_replay(time_burst(call, cold).time_us + (cold ? flush_us : 0));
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
  } while (elapsed_us(start) / samples * (samples + timed_repeats) < sustained_us);
  stamp(0);
  for (int repeat = 0; repeat < timed_repeats; ++repeat) enqueue_sample();
  stamp(1);
  gpu_.synchronize();
  const Count calls_per_sample = Count{replay.calls_per_graph} * replay.graphs_per_sample;
  return finish(samples * calls_per_sample, calls_per_sample);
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

Timing Timer::finish(Count calls, Count calls_per_sample) const {
  std::vector<Activity> launches = take_activity();
  std::erase_if(launches, [](const Activity& launch) { return launch.name.starts_with("timer_"); });
  Timing timing = summarize(launches, calls, calls_per_sample);
  const auto stamps = download<ClockStamp>(gpu_.stream(), stamps_.data(), stamps_.bytes() / sizeof(ClockStamp));
  timing.sm_mhz = clock_mhz(std::span(stamps).first(stamp_slots), std::span(stamps).last(stamp_slots));
  return timing;
}

}  // namespace tilecast
