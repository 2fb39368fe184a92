#include "model/closed_form/closed_form.hpp"

#include <algorithm>
#include <array>
#include <cassert>
#include <cmath>
#include <optional>

#include "model/closed_form/block_bounds.hpp"
#include "model/closed_form/listed_tiles.hpp"

namespace tilecast {
namespace {

// A ragged launch ends on the SM where a long tile has had the longest company. These two figures, which say how much
// longer than the mean that is, make the formulas agree with the simulator.
constexpr double company_towards_longest = 1.0 / 3;  // hand-set
constexpr double company_over_unfinished = 1.5;      // hand-set

/// Tiles that run at the same time, as the most loaded SM sees them. The chip's bandwidth goes to SMs in proportion to
/// their blocks.
Situation fullest_sm(Count tiles, const Placement& placement, Wave wave, double clock_mhz) {
  const auto blocks = static_cast<double>(ceil_div(tiles, placement.sms));
  return {clock_mhz, tiles / blocks, wave, blocks};
}

/// The bounds of a launch's blocks in the few situations that it meets, several of which often turn out the same.
class KnownBounds {
 public:
  explicit KnownBounds(const BlockOutline& outline) : outline_(outline) {}

  const BlockBounds& in(const Situation& situation) {
    for (const Known& known : known_) {
      if (known.situation == situation) return known.bounds;
    }
    assert(known_.size() < most_situations);  // or those that were handed out would move
    return known_.emplace_back(outline_, situation).bounds;
  }

 private:
  static constexpr std::size_t most_situations = 4;  // the first wave, later ones, the tail and a lone block

  struct Known {
    Known(const BlockOutline& outline, const Situation& in) : situation(in), bounds(outline, in) {}

    Situation situation;
    BlockBounds bounds;
  };

  const BlockOutline& outline_;
  SmallVector<Known, most_situations> known_;
};

struct Span {
  Cycles cycles = 0;
  Cycles occupied = 0;
};

Span one_wave(const CostedLaunch& costed, KnownBounds& bounds, const BlockBounds& first, double clock_mhz) {
  const Placement& placement = costed.placement;
  const TilePattern& pattern = placement.pattern;
  const double sms = std::min<Count>(placement.tiles, placement.sms);
  const Cycles mean = first.together(pattern.mean_steps);
  const Cycles occupied =
      sms * (placement.tiles == sms ? mean : first.together(pattern.mean_steps, placement.tiles / sms));
  if (pattern.uniform()) return {mean, occupied};
  const BlockBounds& alone = bounds.in({clock_mhz, sms, Wave::first});
  const double company = std::lerp(pattern.mean_steps, pattern.longest_steps, company_towards_longest);
  return {first.together(company) + alone.together(pattern.longest_steps) - alone.together(company), occupied};
}

/// How long the last tiles of unequal length outlast an even spread of the work.
Cycles ragged_end(const Placement& placement, const BlockBounds& later, const BlockBounds& alone) {
  const TilePattern& pattern = placement.pattern;
  const auto by_steps = [&](const BlockBounds& bounds) {
    const Cycles mean = bounds.round(pattern.mean_steps);
    const Cycles step = bounds.round(pattern.mean_steps + 1) - mean;
    return LinearCost{std::max(mean - pattern.mean_steps * step, 0.0), step};
  };
  const LinearCost shared_length = by_steps(later);
  const LinearCost lone_length = by_steps(alone);
  const Cycles mean_length = shared_length.at(pattern.mean_steps);
  Cycles unfinished = 0;  // of a slot's tile, when the last tile is dispatched
  for (const TileClass& tiles : pattern.classes) {
    unfinished += tiles.tiles * shared_length.at(tiles.steps) * shared_length.at(tiles.steps);
  }
  unfinished /= 2 * mean_length * pattern.period;

  const Cycles between_tiles = mean_length / placement.slots;
  Cycles last_end = 0;
  double tiles_behind = pattern.period;
  for (const TileClass& tiles : pattern.classes) {
    tiles_behind -= tiles.tiles;
    const Cycles shared = shared_length.at(tiles.steps);
    const Cycles left = shared - tiles_behind * between_tiles;
    const Cycles without_company = std::max(left - company_over_unfinished * unfinished, 0.0);
    last_end = std::max(last_end, left - without_company * (1 - lone_length.at(tiles.steps) / shared));
  }
  return std::max(last_end - unfinished, 0.0);
}

Span many_waves(const CostedLaunch& costed, KnownBounds& bounds, const BlockBounds& first, double clock_mhz) {
  const Placement& placement = costed.placement;
  const double steps = placement.pattern.mean_steps;
  const double sms = placement.sms;
  const BlockBounds& later = bounds.in(fullest_sm(placement.slots, placement, Wave::later, clock_mhz));
  const Cycles round = later.round(steps);
  const double later_waves = static_cast<double>(placement.tiles - placement.slots) / placement.slots;
  const Cycles opening = first.opening(steps, later_waves);
  const Cycles chip_bound = opening + later_waves * later.on_chip(steps);

  if (!placement.pattern.uniform()) {
    const double longest = placement.pattern.longest_steps;
    const BlockBounds& alone = bounds.in({clock_mhz, sms, Wave::later});
    const Cycles even = opening + later_waves * round;
    const Cycles all_longest = first.together(longest) + std::ceil(later_waves) * later.round(longest);
    const Cycles ragged = std::min(even + ragged_end(placement, later, alone), all_longest);
    return {std::max({ragged, chip_bound, alone.round(longest)}), sms * std::max(even, chip_bound)};
  }
  const Cycles wave = std::max({round, later.on_chip(steps), later.in_turn(steps)});
  const Cycles full_waves = opening + std::floor(later_waves) * wave;
  const Count tail_tiles = placement.tiles % placement.slots;
  if (tail_tiles == 0) return {full_waves, sms * full_waves};
  // The tail's tiles go to the slots that come free first, but share the SM with the others until those are done.
  const Situation tail = fullest_sm(tail_tiles, placement, Wave::later, clock_mhz);
  const Cycles head_start = (placement.occupancy.blocks_per_sm - tail.blocks) * first.stagger(steps) / 2;
  const Cycles tail_round = std::max(bounds.in(tail).round(steps) - head_start, 0.0);
  const Cycles cycles = std::max(
      {full_waves + tail_round, ceil_div(placement.tiles, placement.sms) * later.on_matrix_unit(steps), chip_bound});
  return {cycles, sms * full_waves + std::min<double>(tail_tiles, sms) * (cycles - full_waves)};
}

/// The SMs' last blocks cannot start before the dispatcher gets to them, and then have little company.
Span wait_for_dispatch(Span span, const CostedLaunch& costed, KnownBounds& bounds, double clock_mhz) {
  const Placement& placement = costed.placement;
  const Count earlier_blocks = (placement.tiles - 1) / placement.sms * placement.sms;
  const Cycles last_start = earlier_blocks * costed.block_us * clock_mhz;
  if (last_start == 0) return span;
  const BlockBounds& alone =
      bounds.in({clock_mhz, 1.0 * placement.sms, placement.waves() == 1 ? Wave::first : Wave::later});
  const Cycles delay = std::max(last_start + alone.together(placement.pattern.mean_steps) - span.cycles, 0.0);
  return {span.cycles + delay, span.occupied + delay * placement.sms};
}

}  // namespace

LaunchTiming closed_form(const BlockOutline& outline, double clock_mhz) {
  const CostedLaunch& costed = outline.costed;
  const Placement& placement = costed.placement;
  KnownBounds bounds(outline);
  const BlockBounds& first = bounds.in(fullest_sm(placement.first_wave_tiles(), placement, Wave::first, clock_mhz));
  Span span = (placement.waves() == 1 ? one_wave : many_waves)(costed, bounds, first, clock_mhz);
  if (has_few_listed_tiles(costed)) {
    span.cycles = listed_span(outline, clock_mhz);
    span.occupied = std::min(span.occupied, span.cycles * placement.sms);
  }
  if (costed.block_us > 0) span = wait_for_dispatch(span, costed, bounds, clock_mhz);
  return {span.cycles, span.occupied,
          std::min(placement.tiles * first.working(placement.pattern.mean_steps), span.occupied)};
}

}  // namespace tilecast
