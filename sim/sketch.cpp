#include "sim/sketch.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <utility>

namespace tilecast {
namespace {

constexpr double stage_share = 0.7;     // of the blocks, that are left when the SMs' shares of the chip are set anew
constexpr double least_change = 0.004;  // of a block's pace, that is worth new prices
constexpr double closing_turns = 4;     // in each of which the longest tile could run
constexpr double most_closing_tiles = 1 << 18;

Cycles tile_cycles(const BlockBounds& bounds, double steps) {
  return std::max(bounds.round(steps), bounds.on_chip(steps));
}

/// The slot that comes free first, by a tournament that needs no branches.
class FreeSlots {
 public:
  /// No time may pass `latest`.
  FreeSlots(std::size_t slots, Cycles latest)
      : leaves_(std::bit_ceil(slots)),
        ticks_in_a_cycle_(0x1p62 / leaves_ / latest),
        keys_(2 * leaves_, std::numeric_limits<std::int64_t>::max()) {}

  std::size_t first() const { return keys_[1] & (leaves_ - 1); }

  void set(std::size_t slot, Cycles time) {
    auto key = static_cast<std::int64_t>(static_cast<std::int64_t>(time * ticks_in_a_cycle_) * leaves_ + slot);
    for (std::size_t node = leaves_ + slot; node > 0; node /= 2) {
      keys_[node] = key;
      key = std::min(key, keys_[node ^ 1]);
    }
  }

 private:
  std::size_t leaves_;
  double ticks_in_a_cycle_;
  std::vector<std::int64_t> keys_;
};

/// The last blocks of an SM, which advance together. Their paces are by the number that are left.
class LastBlocks {
 public:
  /// What each has left at the full chip's pace.
  explicit LastBlocks(std::span<Cycles> left) : left_(left) { std::ranges::sort(left_, std::greater{}); }

  Count size() const { return std::ssize(left_); }

  /// Adds the time after which each would end.
  void foresee(std::span<const double> slowness, std::vector<Cycles>& times) const {
    Cycles time = 0;
    Cycles done = done_;
    for (std::size_t held = left_.size(); held > 0; --held)
      times.push_back(time += (left_[held - 1] - std::exchange(done, left_[held - 1])) * slowness[held]);
  }

  /// Gives the part of `span` for which a block is left.
  Cycles run(Cycles span, std::span<const double> slowness) {
    Cycles time = 0;
    for (; !left_.empty(); left_ = left_.first(left_.size() - 1)) {
      const Cycles end = time + (left_.back() - done_) * slowness[left_.size()];
      if (end > span * (1 + 1e-12)) {
        done_ += (span - time) / slowness[left_.size()];
        return span;
      }
      time = end;
      done_ = left_.back();
    }
    return time;
  }

 private:
  std::span<Cycles> left_;
  Cycles done_ = 0;
};

}  // namespace

Sketch::Sketch(const CostedLaunch& costed, double clock_mhz, Count most_tiles)
    : placement_(costed.placement),
      outline_(costed),
      clock_mhz_(clock_mhz),
      block_cycles_(costed.block_us * clock_mhz),
      first_length_(length_in(Wave::first)),
      length_(placement_.waves() == 1 ? first_length_ : length_in(Wave::later)) {
  choose_tiles(most_tiles);
  drain(deal());
}

BlockBounds Sketch::bounds(int blocks, Count all_blocks, Wave wave) const {
  return {outline_, {clock_mhz_, std::max(1.0 * all_blocks / blocks, 1.0), wave, 1.0 * blocks}};
}

LinearCost Sketch::length_in(Wave wave) const {
  const Count resident = placement_.first_wave_tiles();
  const BlockBounds full = bounds(static_cast<int>(ceil_div(resident, placement_.sms)), resident, wave);
  const double steps = placement_.pattern.mean_steps;
  const double further = std::max(placement_.pattern.longest_steps - steps, 8.0);
  const Cycles mean = tile_cycles(full, steps);
  const Cycles step = std::min((tile_cycles(full, steps + further) - mean) / further, mean / steps);
  return {mean - step * steps, step};
}

void Sketch::choose_tiles(Count most_tiles) {
  const TileGrid& grid = outline_.costed.launch.grid;
  const TilePattern& pattern = placement_.pattern;
  const double turn = placement_.slots * length(pattern.longest_steps) / length(pattern.mean_steps);
  const Count closing =
      std::max(most_tiles / 2, static_cast<Count>(std::min(closing_turns * turn, most_closing_tiles)));
  const Count tiles = placement_.tiles;
  const Count period = pattern.period;
  const auto steps_of = [&](Count tile) { return grid.steps_of(grid.position(tile)).count; };

  if (period <= closing) {  // whole periods are left out
    dealt_.resize(tiles - std::max<Count>(tiles - 2 * closing, 0) / period * period);
    Count period_steps = 0;
    for (Count tile = 0; tile < period; ++tile) period_steps += dealt_[tile].steps = steps_of(tile);
    for (Count tile = period; tile < std::ssize(dealt_); ++tile) dealt_[tile].steps = dealt_[tile - period].steps;
    skipped_length_ = skipped_tiles() * length(1.0 * period_steps / period);
    return;
  }
  dealt_.resize(std::min(tiles, 2 * closing));
  const Count sampled = std::ssize(dealt_) - std::min(tiles, closing);
  const Count opening = std::max<Count>(tiles - closing, 0);
  const Count covered = std::min(opening, period);
  double dealt_steps = 0;
  for (Count index = 0; index < std::ssize(dealt_); ++index) {
    const Count tile = index >= sampled     ? opening + index - sampled
                       : covered <= sampled ? index
                                            : static_cast<Count>((index + 0.5) * covered / sampled);
    dealt_steps += dealt_[index].steps = steps_of(tile);
  }
  if (skipped_tiles() > 0)
    skipped_length_ = skipped_tiles() * length((tiles * pattern.mean_steps - dealt_steps) / skipped_tiles());
}

/// While tiles are waiting every SM is full, so all the slots have one pace. Gives the time at which each is done.
std::vector<Cycles> Sketch::deal() {
  std::vector<Cycles> ends(placement_.first_wave_tiles());
  std::vector<int> latest(placement_.sms);
  const double longest = outline_.costed.launch.grid.steps;
  FreeSlots free(ends.size(), first_length_.at(longest) + std::ssize(dealt_) * (length(longest) + block_cycles_) + 1);
  std::vector<int> sm_of(ends.size());
  for (int tile = 0; tile < std::ssize(dealt_); ++tile) {
    const bool first_wave = tile < std::ssize(ends);
    const std::size_t slot = first_wave ? tile : free.first();
    if (first_wave) sm_of[slot] = tile % placement_.sms;
    const Cycles start = std::max(ends[slot], tile * block_cycles_);
    if (!first_wave) last_start_ = start;
    free.set(slot, ends[slot] = start + (first_wave ? first_length_ : length_).at(dealt_[tile].steps));
    const int sm = sm_of[slot];
    if (tile >= placement_.sms) dealt_[latest[sm]].next = tile;
    latest[sm] = tile;
  }
  return ends;
}

/// Then a block speeds up as its neighbours end, and as the chip empties.
void Sketch::drain(std::span<const Cycles> slot_ends) {
  Count resident = std::ssize(slot_ends);
  std::vector<Cycles> left;
  left.reserve(resident);
  std::vector<LastBlocks> sms;
  for (Count sm = 0; sm < std::min<Count>(placement_.sms, resident); ++sm) {
    const std::size_t first = left.size();
    for (Count slot = sm; slot < resident; slot += placement_.sms) left.push_back(slot_ends[slot] - last_start_);
    sms.emplace_back(std::span(left).subspan(first));
  }

  const auto slowness_among = [&, most_held = sms.front().size()](Count blocks) {
    const double steps = placement_.pattern.mean_steps;
    std::vector<double> slowness(most_held + 1, 1);
    for (int held = 1; held <= most_held; ++held)
      slowness[held] =
          tile_cycles(bounds(held, blocks, placement_.waves() == 1 ? Wave::first : Wave::later), steps) / length(steps);
    return slowness;
  };
  const auto is_near = [](double first, double second) { return std::abs(first / second - 1) <= least_change; };

  ends_.assign(sms.size(), last_start_);
  stages_ = {{0, resident}};
  std::vector<double> listed = slowness_among(resident);
  std::vector<Cycles> to_go;
  for (Cycles now = last_start_; resident > 0;) {
    const auto staying = static_cast<Count>(resident * stage_share);
    const auto stage_span = [&](std::span<const double> slowness) {
      to_go.clear();
      for (const LastBlocks& sm : sms) sm.foresee(slowness, to_go);
      std::ranges::nth_element(to_go, to_go.begin() + staying, std::greater{});
      return std::max(to_go[staying], 0.0);
    };
    const Cycles roughly = stage_span(listed);
    const double ending = roughly > 0 ? std::reduce(to_go.begin() + staying, to_go.end()) / roughly : 1;
    const Count typical = staying + std::max<Count>(std::llround(ending), 1);
    const std::vector<double> slowness = slowness_among(typical);
    if (!std::ranges::equal(slowness, listed, is_near)) {
      stages_.push_back({now, typical});
      listed = slowness;
    }
    const Cycles span = stage_span(slowness);
    resident = 0;
    for (std::size_t sm = 0; sm < sms.size(); ++sm) {
      ends_[sm] += sms[sm].run(span, slowness);
      resident += sms[sm].size();
    }
    now += span;
  }
}

std::vector<Ticket> Sketch::tiles_of(int sm) const {
  std::vector<Ticket> tickets;
  for (int tile = sm; tile > 0 || tickets.empty(); tile = dealt_[tile].next) {
    tickets.push_back({.tile = tile,
                       .steps = dealt_[tile].steps,
                       .wave = tile < placement_.slots ? Wave::first : Wave::later,
                       .dispatched_at = std::ceil(tile * block_cycles_)});
  }
  return tickets;
}

}  // namespace tilecast
