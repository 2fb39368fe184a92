#include "sim/sampled_sms.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "sim/dispatcher.hpp"
#include "sim/multiprocessor.hpp"
#include "sim/sketch.hpp"

namespace tilecast {
namespace {

constexpr double dealt_tiles_in_a_us = 5.5;  // of the budget; dealing them takes a tenth of it
constexpr double share_for_playing = 0.4;
constexpr int fewest_played_sms = 2;
constexpr int most_played_sms = 12;

// When all SMs are played, they take turns through the tail, and each turn's loops have to settle anew.
constexpr double tail_us_of_an_sm = 40;  // if all of the launch were tail
constexpr double cost_among_all = 1.3;

class SampledSms {
 public:
  SampledSms(const CostedLaunch& costed, double clock_mhz, Count most_tiles)
      : costed_(costed),
        clock_mhz_(clock_mhz),
        sketch_(costed, clock_mhz, most_tiles),
        program_(costed.launch),
        prices_(costed, clock_mhz) {}

  const Sketch& sketch() const { return sketch_; }
  double spent_us() const { return (most_played_actions - actions_left_) * action_us(costed_); }

  void play(int index) {
    const std::vector<Ticket> tiles = sketch_.tiles_of(index);
    Multiprocessor sm(program_, options_, {index, 1});
    auto next = tiles.begin();
    for (; next != tiles.end() && next->wave == Wave::first; ++next) sm.start_block(*next);
    while (next != tiles.end()) {
      if (sm.wants_tile()) {
        sm.give(*next++);
        continue;
      }
      const Block::Finished* tile = run(sm, sketch_.stages().front(), never);
      if (tile == nullptr || tile->ticket.wave == Wave::first) continue;
      middle_.played += tile->end - tile->start;
      middle_.sketched += sketch_.length(tile->ticket.steps);
    }
    drain(sm);
    whole_.played += sm.end_time();
    whole_.sketched += sketch_.ends()[index];
    working_ += sm.working();
  }

  LaunchTiming timing() const {
    const double scale = whole_.ratio_or(1);
    const Cycles skipped = std::max(middle_.ratio_or(scale) * sketch_.skipped_length() / costed_.placement.slots,
                                    sketch_.skipped_tiles() * costed_.block_us * clock_mhz_);
    const std::span<const Cycles> ends = sketch_.ends();
    const Cycles occupied = scale * std::reduce(ends.begin(), ends.end()) + std::ssize(ends) * skipped;
    return {scale * std::ranges::max(ends) + skipped, occupied, occupied * working_ / whole_.played};
  }

 private:
  /// Summed over the SMs so far.
  struct Pace {
    Cycles played = 0;
    Cycles sketched = 0;

    double ratio_or(double otherwise) const { return sketched > 0 ? played / sketched : otherwise; }
  };

  const Block::Finished* run(Multiprocessor& sm, const Sketch::Stage& stage, Cycles until) {
    sm.set_prices(prices_.at(sm.resident_blocks(), std::max<Count>(stage.blocks, sm.resident_blocks())));
    return sm.run(until, actions_left_);
  }

  /// Plays the SM's last tiles, while the rest of the chip empties as the sketch has it.
  void drain(Multiprocessor& sm) {
    const std::span<const Sketch::Stage> stages = sketch_.stages();
    for (std::size_t stage = 0; stage < stages.size(); ++stage) {
      const Cycles until = stage + 1 < stages.size() ? std::ceil(whole_.ratio_or(1) * stages[stage + 1].from) : never;
      while (sm.next_time() != never && sm.next_time() <= until) {
        if (sm.wants_tile()) {
          sm.refuse();
        } else {
          run(sm, stages[stage], until);
        }
      }
    }
  }

  const CostedLaunch& costed_;
  double clock_mhz_;
  Sketch sketch_;
  BlockProgram program_;
  PriceList prices_;
  SimulatorOptions options_;
  Count actions_left_ = most_played_actions;
  Pace whole_;
  Pace middle_;  ///< of tiles that ran on a full chip, after the first wave
  Cycles working_ = 0;
};

/// If no loop were skipped.
double all_actions(const CostedLaunch& costed) {
  double actions = 0;
  for (const ActionCost& cost : costed.costs) actions += cost.runs;
  return actions * costed.placement.tiles;
}

}  // namespace

std::optional<LaunchTiming> play_sampled_sms(const CostedLaunch& costed, double clock_mhz, double budget_us) {
  if (all_actions(costed) * action_us(costed) <= budget_us) return std::nullopt;
  SampledSms sample(costed, clock_mhz, static_cast<Count>(dealt_tiles_in_a_us * budget_us));
  const Sketch& sketch = sample.sketch();
  const auto sms = static_cast<int>(sketch.ends().size());
  std::vector<int> latest(sms);
  std::iota(latest.begin(), latest.end(), 0);
  std::ranges::stable_sort(latest, std::greater{}, [&](int sm) { return sketch.ends()[sm]; });

  sample.play(latest.front());
  const bool skips = sketch.skipped_tiles() > 0;
  const double tail_share =
      std::min(1 - sketch.last_start() / sketch.ends()[latest.front()] + 1.5 / costed.placement.waves(), 1.0);
  if (!skips && sms * (cost_among_all * sample.spent_us() + tail_share * tail_us_of_an_sm) <= budget_us)
    return std::nullopt;

  for (int played = 1; played < std::min(sms, most_played_sms); ++played) {
    if (played >= fewest_played_sms && sample.spent_us() * (played + 1) / played > share_for_playing * budget_us) break;
    sample.play(latest[skips ? scattered(played, sms) : played]);  // the skipped tiles go at the pace of all
  }
  return sample.timing();
}

}  // namespace tilecast
