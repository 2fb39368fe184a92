#include "analysis/explain/judgement.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "analysis/table/times.hpp"
#include "base/errors.hpp"
#include "base/input/number.hpp"
#include "base/input/text.hpp"
#include "model/cost/clock.hpp"
#include "model/cost/costs.hpp"
#include "model/cost/roofline.hpp"
#include "ops/implementations.hpp"
#include "ops/operator.hpp"
#include "ops/options/records.hpp"
#include "ops/words.hpp"

namespace tilecast {
namespace {

using Verdict = Judgement::Verdict;

constexpr double least_margin = 1.1;  // over the best prediction, however narrow its range
constexpr double shortest_time_us = 1e-6;
constexpr double longest_time_us = 1e15;

/// Why the hardware cannot be that fast, or nothing. Unlike the roofline, this lets results stay in L2.
std::string objection(double measured_us, const Predicted& subject, const Hardware& hardware) {
  const Case& request = subject.request;
  if (const LinkModel* links = operator_of(request.problem.kernel).links)
    return links->objection(measured_us, inquiry_into(subject, hardware));
  const PricedPlan plan = std::get<PricedPlan>(lower(request, hardware));
  const PricedLaunch& launch = peak_launch(plan, hardware);
  const double clock_mhz = highest_clock_mhz(launch, hardware, request.conditions);
  const double peak = matrix_flops_per_clock(launch, hardware) * hardware.sm.count * clock_mhz;
  constexpr std::string_view advice =
      "Check that the timer waits for the GPU, and that the sizes and the type are right.";
  if (plan.flops / measured_us > peak) {
    return fmt::format("It would need {}, and the peak is {}. {}", prefixed(1e6 * plan.flops / measured_us, "FLOP/s"),
                       prefixed(1e6 * peak, "FLOP/s"), advice);
  }
  const Bytes moved = 1e3 * hardware.dram.bandwidth_gb_s * measured_us;
  const Bytes warm = plan.compulsory_read_bytes + plan.compulsory_write_bytes - hardware.l2.size_bytes;
  const Bytes needed = request.conditions.cache == Cache::cold ? std::max(warm, plan.compulsory_read_bytes) : warm;
  if (needed > moved) {
    return fmt::format(
        "It would need {} GB/s from DRAM, and the peak is {} GB/s. {}", figure(needed / measured_us / 1e3),
        figure(hardware.dram.bandwidth_gb_s),
        warm > moved ? advice : "A loop that repeats the call finds its data in L2: compare with --cache warm.");
  }
  if (measured_us >= hardware.launch.floor_us / 2) return {};
  return fmt::format("A kernel that does nothing takes {}. {}", microseconds(hardware.launch.floor_us), advice);
}

bool allows(const Prediction& prediction, double time_us) {
  return time_us >= std::min(prediction.time_low_us, prediction.time_us / least_margin) &&
         time_us <= std::max(prediction.time_high_us, prediction.time_us * least_margin);
}

/// The unit and the timer under which a figure that misses its range comes nearest to the prediction, if any fit.
std::string other_reading(double measured_us, const Predicted& subject, const Hardware& hardware) {
  if (allows(subject.prediction, measured_us)) return {};
  struct Unit {
    double factor;
    std::string_view suspicion;
  };
  constexpr std::array units{Unit{1, ""}, Unit{1e3, "milliseconds, as do_bench and CUDA events give them"},
                             Unit{1e6, "seconds, as Python's clocks give them"},
                             Unit{1e-3, "nanoseconds, as Nsight gives them"}};
  std::vector<Predicted> timed{subject};
  for (const TimerKind timer : {TimerKind::device, TimerKind::do_bench, TimerKind::graph}) {
    Case other = subject.request;
    if (std::exchange(other.conditions.timer, timer) == timer || is_collective(other.problem.kernel)) continue;
    other.conditions.cache = timer == TimerKind::graph ? Cache::warm : Cache::cold;
    const Outcome outcome = inquiry_into(subject, hardware).predict(other);
    if (const auto* prediction = std::get_if<Prediction>(&outcome)) timed.push_back({other, *prediction});
  }
  for (const auto& [factor, suspicion] : units) {
    const double time_us = factor * measured_us;
    const auto miss = [&](const Predicted& each) { return std::abs(std::log(each.prediction.time_us / time_us)); };
    const Predicted& nearest =
        miss(subject) < std::log(least_margin) ? timed.front() : *std::ranges::min_element(timed, {}, miss);
    if (!allows(nearest.prediction, time_us)) continue;
    const std::string timer =
        &nearest == timed.data() ? "this case" : "--timer " + cell_text(case_record(nearest.request)["timer"]);
    const std::string predicted = microseconds(nearest.prediction.time_us);
    if (factor == 1) return fmt::format(" Another timer would explain it: {} gives {}.", timer, predicted);
    return fmt::format(" Its unit would explain it: in {}, it is {}, and {} gives {}.", suspicion,
                       microseconds(time_us), timer, predicted);
  }
  return {};
}

Judgement verdict_on(double measured_us, const Predicted& subject, std::span<const Fix> fixes,
                     const Hardware& hardware) {
  if (std::string reason = objection(measured_us, subject, hardware); !reason.empty()) {
    return {Verdict::impossible, std::move(reason)};
  }
  const Prediction& own = subject.prediction;
  if (own.unchecked) {
    return {Verdict::unchecked,
            fmt::format("The hardware allows it. The prediction is unchecked, with a range of {} to {}, so it cannot "
                        "tell what is left to gain.",
                        microseconds(own.time_low_us), microseconds(own.time_high_us))};
  }
  const auto fix = std::ranges::find_if(fixes, [](const Fix& each) {
    return each.kind != Fix::Kind::size && each.kind != Fix::Kind::precision && !each.changed.prediction.unchecked;
  });
  const Prediction& best = fix == fixes.end() ? own : fix->changed.prediction;
  const std::string how = fix == fixes.end() ? "" : fmt::format(" with {}", fix->options);
  const std::string best_text =
      fmt::format("The best prediction for this problem is {}{}", microseconds(best.time_us), how);

  const bool on_links = is_collective(subject.request.problem.kernel);
  if (on_links && measured_us > std::max(own.time_high_us, least_margin * own.time_us)) {
    return {Verdict::headroom,
            fmt::format("{}. Check that the GPUs start together, and which links NCCL_DEBUG=INFO reports.", best_text)};
  }
  if (measured_us <= std::max(best.time_high_us, least_margin * best.time_us)) {
    return {
        Verdict::near_limit,
        best_text + (measured_us < best.time_low_us && !on_links
                         ? ". This time is below its range, though the hardware allows it: check whether L2 was warm."
                         : ", so little is left to gain.")};
  }
  const double gain_factor = measured_us / best.time_us;
  const std::string gain =
      fmt::format("{}, which is {:.{}f} times as fast.", best_text, gain_factor, gain_factor < 10 ? 2 : 0);
  if (measured_us <= own.time_high_us) return {Verdict::headroom, gain};
  return {Verdict::headroom, fmt::format("{} The time is also above the range of the case as given, which ends at {}: "
                                         "check for gaps between launches on "
                                         "the host, and for a hot card (--load sustained).",
                                         gain, microseconds(own.time_high_us))};
}

}  // namespace

std::string_view name(Verdict verdict) {
  constexpr std::array names{"impossible", "near_limit", "headroom", "unchecked"};
  return names.at(static_cast<std::size_t>(verdict));
}

Judgement judge(double measured_us, const Predicted& subject, std::span<const Fix> fixes, const Hardware& hardware) {
  auto [verdict, reason] = verdict_on(measured_us, subject, fixes, hardware);
  return {verdict, reason + other_reading(measured_us, subject, hardware)};
}

double parse_time_us(std::string_view text) {
  const TimeCell time = split_time(text);
  const double time_us = time.unit_us.value_or(1) * as_number(time.number).value_or(0);
  if (time_us < shortest_time_us || time_us > longest_time_us) {
    throw InputError(fmt::format("{} is not a time; write one above zero, such as 210us, 1.5ms or 2s", quote(text)));
  }
  return time_us;
}

}  // namespace tilecast
