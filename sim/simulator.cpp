#include "sim/simulator.hpp"

#include <algorithm>
#include <deque>
#include <queue>
#include <utility>
#include <vector>

#include "base/errors.hpp"
#include "sim/dispatcher.hpp"
#include "sim/multiprocessor.hpp"

namespace tilecast {
namespace {

// Once the last tile is out, SMs fall idle and the others' shares of the bandwidth grow. No SM then runs further ahead
// of the rest than this share of the time so far.
constexpr double lead_in_the_tail = 1.0 / 64;

// A loop is skipped only while all the blocks of its SM are in theirs. A plan can keep one out of it for any time.
constexpr Count most_played_actions = 100'000'000;

class Chip {
 public:
  Chip(const CostedLaunch& costed, double clock_mhz, const SimulatorOptions& options)
      : placement_(costed.placement),
        options_(options),
        program_(costed.launch),
        prices_(costed, clock_mhz),
        dispatcher_(costed, clock_mhz, options.skip_ahead) {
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

  /// Lets the group of SMs that is furthest behind go on.
  void advance(std::size_t index) {
    Multiprocessor& sm = sms_[index];
    const int resident = sm.resident_blocks();
    if (!sm.wants_tile()) {
      sm.set_prices(prices_.at(resident, resident_blocks_));
      const bool in_the_tail = dispatcher_.tiles_left() == 0 && !waiting_.empty();
      const Block::Finished* tile =
          sm.run(in_the_tail ? waiting_.top().first * (1 + lead_in_the_tail) : never, actions_left_);
      if (actions_left_ < 0)
        throw InputError("this kernel's loops do not settle, so they are too long to simulate; use --engine model");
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
  std::deque<Multiprocessor> sms_;
  std::priority_queue<Wake, std::vector<Wake>, std::greater<>> waiting_;
  int resident_blocks_ = 0;
  Count actions_left_ = options_.skip_ahead ? most_played_actions : max_count;
};

}  // namespace

LaunchTiming simulate(const CostedLaunch& costed, double clock_mhz, const SimulatorOptions& options) {
  return Chip(costed, clock_mhz, options).run();
}

}  // namespace tilecast
