#include "sim/l2_replay.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

namespace tilecast {
namespace {

constexpr Count most_replayed_tiles = 1 << 16;

/// A part of a slice, in shares of the slice.
struct Stretch {
  double begin = 0;
  double end = 0;

  double length() const { return end - begin; }
  double overlap(const Stretch& other) const {
    return std::max(std::min(end, other.end) - std::max(begin, other.begin), 0.0);
  }
  Stretch joined(const Stretch& other) const {
    return length() == 0 ? other : Stretch{std::min(begin, other.begin), std::max(end, other.end)};
  }
};

struct Slice {
  int operand = 0;
  Count wave = -1;  ///< the last that touched it
  Count wave_before = -1;
  Stretch touched;  ///< by that wave
  Stretch touched_before;
  Stretch ever_touched;  ///< by the waves before
};

/// An operand whose slices several tiles touch.
struct SharedOperand {
  int index = 0;
  bool follows_steps = false;
  TilePosition strides{};  ///< from a tile's place to its slice
  std::vector<Slice> slices;
};

class Replay {
 public:
  Replay(const PricedLaunch& launch, const Placement& placement, const CacheRules& rules)
      : launch_(launch), placement_(placement), rules_(rules) {
    for (std::size_t index = 0; index < launch.operands.size(); ++index) {
      slices_of_[index] = 1;
      const PricedOperand& operand = launch.operands[index];
      TilePosition strides{};
      for (int axis = 0; axis < grid_axes; ++axis) {
        if (!operand.axes[axis]) continue;
        strides[axis] = slices_of_[index];
        slices_of_[index] *= launch.grid.extent[axis];
      }
      if (is_private(index)) continue;
      shared_.push_back({static_cast<int>(index), operand.streamed && launch.grid.range, strides,
                         std::vector<Slice>(slices_of_[index])});
    }
  }

  /// Plays the next wave, and adds its reads to `reads`.
  void play(Count tiles, std::array<OperandReads, max_operands>& reads) {
    const Count wave = std::ssize(live_);
    live_.push_back(0);
    current_.clear();
    for (Count tile = 0; tile < tiles && !shared_.empty(); ++tile)
      touch(launch_.grid.position(wave * placement_.slots + tile), wave);

    std::array<OperandReads, max_operands> found{};
    for (std::size_t index = 0; index < launch_.operands.size(); ++index) {
      const PricedOperand& operand = launch_.operands[index];
      if (!is_private(index)) continue;
      const Bytes bytes = operand.size * tiles / placement_.tiles;
      found[index] = {.distinct = bytes, .missed = bytes * rules_.first_touch_miss_share(operand)};
      live_[wave] += bytes;
    }
    count_misses(wave, found);

    for (std::size_t index = 0; index < launch_.operands.size(); ++index) {
      const PricedOperand& operand = launch_.operands[index];
      if (operand.written) continue;
      const Bytes requested = placement_.bytes_per_tile[index] * tiles;
      reads[index].requested += requested;
      reads[index].distinct += found[index].distinct;
      reads[index].missed += found[index].missed;
    }
  }

 private:
  /// No two tiles share a slice of it, so there is nothing to look up.
  bool is_private(std::size_t operand) const { return slices_of_[operand] == placement_.tiles; }

  Bytes bytes_of(const Slice& slice, double share) const {
    return launch_.operands[slice.operand].size / slices_of_[slice.operand] * share;
  }

  void touch(const TilePosition& tile, Count wave) {
    const TileGrid& grid = launch_.grid;
    Stretch of_steps{0, 1};
    if (grid.range) {
      const StepRange steps = grid.range(tile);
      of_steps = {1.0 * steps.first / grid.steps, 1.0 * (steps.first + steps.count) / grid.steps};
    }
    for (SharedOperand& operand : shared_) {
      const Stretch stretch = operand.follows_steps ? of_steps : Stretch{0, 1};
      Slice& slice = operand.slices[std::inner_product(tile.begin(), tile.end(), operand.strides.begin(), Count{0})];
      if (slice.wave != wave) {
        slice = {operand.index, wave, slice.wave, {}, slice.touched, slice.ever_touched.joined(slice.touched)};
        current_.push_back(&slice);
      }
      slice.touched = slice.touched.joined(stretch);
    }
  }

  // The tiles of a wave move through their slices side by side. So between two uses of a byte lie all of the waves in
  // between, all that both of its waves use, and on average half of what only one of the two uses.
  void count_misses(Count wave, std::array<OperandReads, max_operands>& found) {
    std::ranges::sort(current_, std::greater{}, &Slice::wave_before);
    Bytes wave_bytes = live_[wave];
    for (const Slice* slice : current_) wave_bytes += bytes_of(*slice, slice->touched.length());

    Count counted = wave;  // `between` holds the bytes last used from this wave on
    Bytes between = 0;
    Bytes among_those = 0;  // of this wave's bytes
    for (auto group = current_.begin(); group != current_.end();) {
      const Count before = (*group)->wave_before;
      const auto group_end =
          std::find_if(group, current_.end(), [&](const Slice* s) { return s->wave_before != before; });
      while (counted > before + 1 && rules_.miss_share(between) < 1) between += live_[--counted];
      const Bytes distance = between + ((before < 0 ? 0 : live_[before]) + wave_bytes - among_those) / 2;
      const double evicted = rules_.miss_share(distance);
      for (; group != group_end; ++group) {
        const Slice& slice = **group;
        const double again = slice.touched.overlap(slice.ever_touched);
        const double first_touch = rules_.first_touch_miss_share(launch_.operands[slice.operand]);
        found[slice.operand].distinct += bytes_of(slice, slice.touched.length());
        found[slice.operand].missed +=
            bytes_of(slice, again * evicted + (slice.touched.length() - again) * first_touch);
        among_those += bytes_of(slice, slice.touched.overlap(slice.touched_before));
      }
    }
    for (const Slice* slice : current_) {
      if (slice->wave_before >= 0)
        live_[slice->wave_before] -= bytes_of(*slice, slice->touched.overlap(slice->touched_before));
    }
    live_[wave] = wave_bytes;
  }

  const PricedLaunch& launch_;
  const Placement& placement_;
  const CacheRules& rules_;
  std::array<Count, max_operands> slices_of_{};
  std::vector<SharedOperand> shared_;
  std::vector<Slice*> current_;  ///< the slices of the wave being played
  std::vector<Bytes> live_;      ///< for each wave, the bytes that it was the last to use
};

}  // namespace

L2Traffic replay_l2_traffic(const PricedLaunch& launch, const Placement& placement, const CacheRules& rules) {
  if (placement.tiles > most_replayed_tiles) return estimate_l2_traffic(launch, placement, rules);
  Replay replay(launch, placement, rules);
  L2Traffic traffic;
  for (Count wave = 0; wave < placement.waves(); ++wave) {
    replay.play(std::min(placement.slots, placement.tiles - wave * placement.slots),
                traffic.in(wave == 0 ? Wave::first : Wave::later));
  }
  add_stray_misses(launch, placement, rules, traffic);
  rules.add_writes(launch, placement, traffic);
  return traffic;
}

}  // namespace tilecast
