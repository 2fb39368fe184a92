#include "sim/simulator.hpp"

#include <algorithm>
#include <deque>
#include <queue>
#include <type_traits>
#include <utility>
#include <vector>

#include "model/closed_form/closed_form.hpp"
#include "sim/dispatcher.hpp"
#include "sim/multiprocessor.hpp"
#include "sim/sampled_sms.hpp"

namespace tilecast {
namespace {

// Once the last tile is out, SMs fall idle and the others' shares of the bandwidth grow. No SM then runs further ahead
// of the rest than this share of the launch.
constexpr double lead_in_the_tail = 1.0 / 64;

class Chip {
 public:
  Chip(const CostedLaunch& costed, double clock_mhz, const SimulatorOptions& options)
      : placement_(costed.placement),
        options_(options),
        program_(costed.launch),
        prices_(costed, clock_mhz),
        dispatcher_(costed, clock_mhz, options),
        expected_(placement_.pattern.uniform()
                      ? 0
                      : closed_form(costed, clock_mhz).cycles * dispatcher_.tiles_left() / placement_.tiles),
        cycles_for_a_tile_(expected_ / dispatcher_.tiles_left()) {
    const int sms = static_cast<int>(std::min<Count>(placement_.sms, placement_.tiles));
    const int group = dispatcher_.group_size();
    for (int first = 0; first < sms; first += group) {
      sms_.emplace_back(program_, options, SmGroup{first, std::min(group, sms - first)});
    }
  }

  LaunchTiming run() {
    dispatch_first_wave();
    while (!waiting_.empty()) {
      const std::size_t index = waiting_.top().second;
      waiting_.pop();
      do {
        advance(index);
      } while (sms_[index].next_time() != never &&
               (waiting_.empty() || Wake{sms_[index].next_time(), index} < waiting_.top()));
      wait(index);
    }
    return timing();
  }

 private:
  /// The hardware deals the first blocks out one to an SM, round after round.
  void dispatch_first_wave() {
    for (Count round = 0; round < ceil_div(placement_.first_wave_tiles(), placement_.sms); ++round) {
      for (std::size_t index = 0; index < sms_.size() && dispatcher_.tiles_left() > 0; ++index) {
        split_to_fit(index);
        sms_[index].start_block(dispatcher_.take(sms_[index].sms().count));
      }
    }
    for (std::size_t index = 0; index < sms_.size(); ++index) {
      resident_blocks_ += sms_[index].sms().count * sms_[index].resident_blocks();
      wait(index);
    }
  }

  /// Splits a group of SMs that is larger than the rest of the grid.
  bool split_to_fit(std::size_t index) {
    if (sms_[index].sms().count <= dispatcher_.tiles_left()) return false;
    sms_.push_back(sms_[index].split(static_cast<int>(dispatcher_.tiles_left())));
    return true;
  }

  void wait(std::size_t index) {
    if (sms_[index].next_time() != never) waiting_.emplace(sms_[index].next_time(), index);
  }

  /// Retires a group's block at once, so that the SMs that do get the last tiles start them with its bandwidth.
  void turn_away(std::size_t index) {
    Multiprocessor& sm = sms_[index];
    const int resident = sm.resident_blocks();
    sm.refuse();
    resident_blocks_ += sm.sms().count * (sm.resident_blocks() - resident);
    wait(index);
  }

  /// How far an SM may run ahead of the others. A long tile can reach the tail though it starts well before.
  Cycles horizon() const {
    const Count left = dispatcher_.tiles_left();
    if (waiting_.empty() || (placement_.pattern.uniform() && left > 0)) return never;
    const Cycles now = waiting_.top().first;
    const Cycles before_the_tail = std::max<Count>(left - placement_.slots, 0) * cycles_for_a_tile_ / 2;
    return now + before_the_tail + lead_in_the_tail * std::max(now, expected_);
  }

  /// Lets the group of SMs that is furthest behind go on.
  void advance(std::size_t index) {
    Multiprocessor& sm = sms_[index];
    const int resident = sm.resident_blocks();
    if (!sm.wants_tile()) {
      sm.set_prices(prices_.at(resident, resident_blocks_));
      const Block::Finished* tile = sm.run(horizon(), actions_left_);
      const auto skip = tile ? dispatcher_.finish(*tile, sm.sms().count) : std::nullopt;
      if (skip && options_.observer) options_.observer(*skip);
    } else if (dispatcher_.tiles_left() == 0) {
      sm.refuse();
    } else {
      if (split_to_fit(index)) turn_away(sms_.size() - 1);
      sm.give(dispatcher_.take(sm.sms().count));
    }
    resident_blocks_ += sm.sms().count * (sm.resident_blocks() - resident);
  }

  LaunchTiming timing() const {
    LaunchTiming played;
    for (const Multiprocessor& sm : sms_) {
      played.cycles = std::max(played.cycles, sm.end_time());
      played.occupied += sm.sms().count * sm.end_time();
      played.working += sm.sms().count * sm.working();
    }
    const Cycles occupied = played.occupied + placement_.sms * dispatcher_.skipped_cycles();
    return {played.cycles + dispatcher_.skipped_cycles(), occupied, played.working * occupied / played.occupied};
  }

  using Wake = std::pair<Cycles, std::size_t>;

  const Placement& placement_;
  const SimulatorOptions& options_;
  BlockProgram program_;
  PriceList prices_;
  Dispatcher dispatcher_;
  Cycles expected_;  ///< of the unequal tiles that are played, by the closed form
  Cycles cycles_for_a_tile_;
  std::deque<Multiprocessor> sms_;
  std::priority_queue<Wake, std::vector<Wake>, std::greater<>> waiting_;
  int resident_blocks_ = 0;
  Count actions_left_ = options_.skip_ahead ? most_played_actions : max_count;
};

/// The same event, in a launch that takes so many times as long.
Event stretched(Event event, double scale) {
  const auto stretch = [&]<typename Kind>(Kind& each) {
    if constexpr (std::is_same_v<Kind, GridSkipEvent>) {
      for (Cycles* time : {&each.at, &each.cycles}) *time *= scale;
    } else {
      for (Cycles* time : {&each.start, &each.end}) *time *= scale;
    }
    if constexpr (std::is_same_v<Kind, ActionEvent>) {
      for (Cycles* time : {&each.matrix_start, &each.matrix_end}) *time *= scale;
    }
  };
  std::visit(stretch, event);
  return event;
}

}  // namespace

LaunchTiming simulate(const CostedLaunch& costed, double clock_mhz, const SimulatorOptions& options) {
  const bool may_sample = options.skip_ahead && options.budget_us && !costed.placement.pattern.uniform();
  const auto sampled = may_sample ? play_sampled_sms(costed, clock_mhz, *options.budget_us) : std::nullopt;
  if (!sampled) return Chip(costed, clock_mhz, options).run();
  if (options.observer) {  // it sees all the SMs, and they end at the time that anyone else is told
    const double scale = sampled->cycles / Chip(costed, clock_mhz, {}).run().cycles;
    Chip(costed, clock_mhz, {.observer = [&](const Event& event) { options.observer(stretched(event, scale)); }}).run();
  }
  return *sampled;
}

}  // namespace tilecast
