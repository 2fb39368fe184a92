#include "analysis/trace.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <optional>

#include "analysis/evaluate.hpp"
#include "base/errors.hpp"
#include "model/cost/placement.hpp"
#include "ops/implementations.hpp"

namespace tilecast {
namespace {

using Lane = Timeline::Lane;
using Slice = Timeline::Slice;

constexpr double same_time = 1e-6;

/// What a first play shows, and the second needs to know before it records anything.
struct Survey {
  struct PlayedLaunch {
    LaunchClock clock;
    std::vector<GridSkipEvent> skips;
  };

  bool skip_ahead = true;
  double time_us = 0;
  std::vector<PlayedLaunch> launches;
  std::map<int, int> track_at;  ///< by first SM; the SMs of a track are in one group throughout
};

/// The group of an event that happens on SMs.
std::optional<SmGroup> group_of(const Event& event) {
  return std::visit(
      [](const auto& each) -> std::optional<SmGroup> {
        if constexpr (requires { each.sms; }) return each.sms;
        return std::nullopt;
      },
      event);
}

Survey survey(const PricedPlan& plan, const Hardware& hardware, const Conditions& conditions, bool skip_ahead) {
  Survey seen{.skip_ahead = skip_ahead, .track_at = {{0, 0}, {hardware.sm.count, 0}}};
  std::vector<GridSkipEvent> skips;
  const auto observe = [&](const Event& event) {
    if (const auto* skip = std::get_if<GridSkipEvent>(&event)) skips.push_back(*skip);
    if (const auto sms = group_of(event)) seen.track_at.insert({{sms->first, 0}, {sms->first + sms->count, 0}});
  };
  const auto end_launch = [&](const LaunchClock& clock) {
    std::ranges::sort(skips, {}, &GridSkipEvent::at);
    seen.launches.push_back({clock, std::exchange(skips, {})});
  };
  seen.time_us = evaluate(plan, hardware, conditions, Engine::sim, {skip_ahead, observe}, end_launch).time_us;
  int track = 0;
  for (auto& [first, index] : seen.track_at) index = track++;
  return seen;
}

/// The most actions that one SM runs.
double actions_on_an_sm(const PricedPlan& plan, const Hardware& hardware) {
  double actions = 0;
  for (const PricedLaunch& launch : plan.launches) {
    const Placement placement = place(launch, hardware);
    for (const PricedRole& role : launch.roles) {
      for (const PricedAction& action : role.actions)
        actions += runs_per_tile(role, action, placement.pattern) * ceil_div(placement.tiles, placement.sms);
    }
  }
  return actions;
}

Lane lane_of(const PricedAction& action, const PricedLaunch& launch) {
  if (action.kind != PricedAction::Kind::work)
    return action.kind == PricedAction::Kind::load ? Lane::load : Lane::store;
  if (action.work.matrix_flops > 0 && launch.path != MatrixPath::fma) return Lane::tensor;
  const bool among_matmuls = launch.path != MatrixPath::fma && action.phase == Phase::loop;
  return action.work.special_ops > 0 && among_matmuls ? Lane::softmax : Lane::fma_pipe;
}

std::string_view name_of(const PricedAction& action, Lane lane) {
  if (lane == Lane::load) return "load";
  if (lane == Lane::store) return "store";
  if (lane == Lane::softmax) return "softmax";
  if (action.work.matrix_flops > 0) return "multiply";
  return action.phase == Phase::prologue ? "prologue" : action.phase == Phase::epilogue ? "epilogue" : "compute";
}

Slice slice_of(const ActionEvent& event, const PricedLaunch& launch) {
  const PricedAction& action = *event.action;
  const Lane lane = lane_of(action, launch);
  Slice slice{.lane = lane, .name = std::string(name_of(action, lane))};
  slice.values = {{"slot", event.slot}, {"role", event.role}};
  if (action.kind != PricedAction::Kind::work)
    slice.values.emplace_back("bytes", std::reduce(action.bytes.begin(), action.bytes.end()));
  if (action.work.matrix_flops > 0) slice.values.emplace_back("flops", action.work.matrix_flops);
  return slice;
}

/// Turns events into slices. Each track has an equal allowance in each launch, so none is crowded out by those that the
/// simulator happens to play first.
class Recorder {
 public:
  Recorder(const PricedPlan& plan, const Survey& survey, Count most_slices)
      : plan_(plan),
        survey_(survey),
        budgets_(survey.track_at.size() - 1),
        allowance_(std::max<Count>(most_slices / std::ssize(budgets_) / std::ssize(plan.launches), 2)) {
    timeline_.tracks.push_back({"GPU"});
    for (auto at = survey.track_at.begin(); std::next(at) != survey.track_at.end(); ++at) {
      const int last = std::next(at)->first - 1;
      timeline_.tracks.push_back({at->first == last ? fmt::format("SM {}", last)
                                                    : fmt::format("SMs {}-{}, simulated as one", at->first, last)});
    }
  }

  void add(const Event& event) {
    const auto sms = group_of(event);
    if (!sms) return;
    for (auto at = survey_.track_at.find(sms->first); at->first < sms->first + sms->count; ++at) {
      const int track = at->second;
      if (const auto* action = std::get_if<ActionEvent>(&event)) {
        if (admit(track, false, action->start, action->end)) put_action(track, *action);
      } else if (const auto* tile = std::get_if<TileEvent>(&event)) {
        if (!admit(track, true, tile->start, tile->end)) continue;
        const Count index = tile->tile + at->first - sms->first;
        put(track, {.name = "tile", .values = {{"slot", tile->slot}, {"tile", index}}}, tile->start, tile->end);
      } else if (const auto* skip = std::get_if<LoopSkipEvent>(&event)) {
        if (admit(track, false, skip->start, skip->end))
          put(track, {Lane::not_shown, "steady loop: more steps like those before"}, skip->start, skip->end);
      }
    }
  }

  void end_launch() {
    const auto& [clock, skips] = survey_.launches[launch_];
    const double end_us = start_us_ + clock.overhead_us + clock.cycles / clock.mhz;
    const std::string name = launch_ == plan_.main_launch ? "main launch" : "other launch";
    timeline_.tracks.front().slices.push_back({Lane::launch, name, start_us_, end_us, {{"clock_mhz", clock.mhz}}});
    timeline_.tracks.front().slices.push_back({Lane::launch, "overhead", start_us_, time_us(0)});
    for (const GridSkipEvent& skip : skips) timeline_.skipped_tiles += skip.tiles;
    for (int track = 0; track < std::ssize(budgets_); ++track) close_track(track);
    start_us_ = end_us;
    ++launch_;
  }

  Timeline take() { return std::move(timeline_); }

 private:
  struct Budget {
    Count actions = 0;
    Count tiles = 0;
    std::array<std::optional<Cycles>, 2> cut_at;  ///< of the actions, and of the tiles
    Cycles end = 0;
  };

  /// Tiles have a part of the allowance to themselves, so that they go on after the actions have been cut.
  bool admit(int track, bool is_tile, Cycles start, Cycles end) {
    Budget& budget = budgets_[track];
    budget.end = std::max(budget.end, end);
    const Count for_tiles = std::max<Count>(allowance_ / 4, 1);
    if (is_tile ? ++budget.tiles <= for_tiles : ++budget.actions <= allowance_ - for_tiles) return true;
    std::optional<Cycles>& cut_at = budget.cut_at[is_tile ? 1 : 0];
    cut_at = std::min(cut_at.value_or(start), start);
    return false;
  }

  /// Asynchronous matmuls can run beside a softmax of the same warps.
  void put_action(int track, const ActionEvent& event) {
    const PricedLaunch& launch = plan_.launches[launch_];
    Slice slice = slice_of(event, launch);
    if (launch.path != MatrixPath::async_mma || slice.lane != Lane::tensor || event.action->work.special_ops == 0)
      return put(track, std::move(slice), event.start, event.end);
    ++budgets_[track].actions;
    put(track, {.lane = Lane::softmax, .name = "softmax", .values = {{"slot", event.slot}, {"role", event.role}}},
        event.start, event.end);
    put(track, std::move(slice), event.matrix_start, event.matrix_end);
  }

  void close_track(int track) {
    const Budget budget = std::exchange(budgets_[track], {});
    std::vector<Slice>& slices = timeline_.tracks[track + 1].slices;
    const auto& [clock, skips] = survey_.launches[launch_];
    if (budget.tiles == 0) slices.push_back({Lane::tile, "idle", time_us(0), time_us(clock.cycles)});
    for (std::size_t kind = 0; kind < budget.cut_at.size(); ++kind) {
      if (!budget.cut_at[kind]) continue;
      timeline_.cut_short = true;
      put(track, {Lane::not_shown, fmt::format("{} left out to keep the file small", kind == 0 ? "actions" : "tiles")},
          *budget.cut_at[kind], budget.end);
    }
    Cycles skipped = 0;
    for (const GridSkipEvent& skip : skips) {
      slices.push_back({Lane::not_shown,
                        fmt::format("middle of the grid: {} tiles on all SMs, timed from a sample", skip.tiles),
                        time_us(skip.at + skipped), time_us(skip.at + skipped + skip.cycles)});
      skipped += skip.cycles;
    }
  }

  /// The simulator's clock stands still during a skip of the grid. Here the skip takes its time, and parts a slice that
  /// runs across it.
  void put(int track, Slice slice, Cycles start, Cycles end) {
    Cycles skipped = 0;
    const auto add_part = [&](Cycles until) {
      slice.start_us = time_us(start + skipped);
      slice.end_us = time_us(until + skipped);
      timeline_.tracks[track + 1].slices.push_back(slice);
      start = until;
    };
    for (const GridSkipEvent& skip : survey_.launches[launch_].skips) {
      if (skip.at >= end) break;
      if (skip.at > start) add_part(skip.at);
      skipped += skip.cycles;
    }
    add_part(end);
  }

  double time_us(Cycles into_launch) const {
    const LaunchClock& clock = survey_.launches[launch_].clock;
    return start_us_ + clock.overhead_us + into_launch / clock.mhz;
  }

  const PricedPlan& plan_;
  const Survey& survey_;
  std::vector<Budget> budgets_;
  Count allowance_;
  Timeline timeline_;
  int launch_ = 0;
  double start_us_ = 0;
};

}  // namespace

Timeline trace(const Case& request, const Hardware& hardware, Count most_slices) {
  const Lowered lowered = lower(request, hardware);
  if (const auto* refusal = std::get_if<Refusal>(&lowered)) throw InputError(refusal->reason);
  const auto& plan = std::get<PricedPlan>(lowered);
  if (plan.launches.empty()) throw InputError("this kernel is not simulated on SMs, so it has no timeline");

  // A kernel that is small enough is shown step by step, as long as that gives the predicted time.
  Survey seen = survey(plan, hardware, request.conditions, true);
  if (2 * actions_on_an_sm(plan, hardware) * (seen.track_at.size() - 1) <= most_slices) {
    Survey full = survey(plan, hardware, request.conditions, false);
    if (std::abs(full.time_us / seen.time_us - 1) < same_time) seen = std::move(full);
  }
  Recorder recorder(plan, seen, most_slices);
  evaluate(plan, hardware, request.conditions, Engine::sim,
           {seen.skip_ahead, [&](const Event& event) { recorder.add(event); }},
           [&](const LaunchClock&) { recorder.end_launch(); });
  return recorder.take();
}

}  // namespace tilecast
