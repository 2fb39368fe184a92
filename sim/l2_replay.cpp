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
  Stretch hull(const Stretch& other) const { return {std::min(begin, other.begin), std::max(end, other.end)}; }
  Stretch joined(const Stretch& other) const { return length() == 0 ? other : hull(other); }
};

struct Slice {
  int wave = -1;         ///< the last that touched it
  Stretch touched;       ///< by that wave
  Stretch ever_touched;  ///< by the waves before
};

/// A slice that the wave being played touches.
struct Visit {
  int operand = 0;
  int wave_before = -1;
  const Slice* slice = nullptr;
  Stretch touched_before;
};

/// An operand whose slices several tiles touch.
struct SharedOperand {
  int index = 0;
  bool follows_steps = false;
  TilePosition strides{};  ///< from a tile's place to its slice
  std::vector<Slice> slices;
};

/// Tiles that follow one another along the first axis.
struct TileRun {
  TilePosition first{};
  Count tiles = 0;
};

/// Goes through a grid in the order of dispatch, without a division for each tile.
class GridWalk {
 public:
  explicit GridWalk(const TileGrid& grid) : grid_(grid) {}

  TileRun next(Count most_tiles) {
    const Count bottom = top_ + std::min(grid_.raster_group, grid_.extent[0] - top_);
    const TileRun run{at_, std::min(most_tiles, bottom - at_[0])};
    auto& [x, y, z, w] = at_;
    x += run.tiles;
    if (x < bottom) return run;
    if (++y == grid_.extent[1]) {
      y = 0;
      top_ = bottom < grid_.extent[0] ? bottom : 0;
      if (top_ == 0 && ++z == grid_.extent[2]) {
        z = 0;
        ++w;
      }
    }
    x = top_;
    return run;
  }

 private:
  const TileGrid& grid_;
  TilePosition at_{};
  Count top_ = 0;  ///< of the raster group
};

/// The part of the loop that each tile runs, by its place along the axes that decide it.
std::vector<Stretch> stretches_of(const TileGrid& grid) {
  std::vector<Stretch> stretches;
  const double share = 1.0 / grid.steps;
  for (Count y = 0; y < (grid.range_axes > 1 ? grid.extent[1] : 1); ++y) {
    for (Count x = 0; x < grid.extent[0]; ++x) {
      const auto [first, count] = grid.range({x, y});
      stretches.push_back({first * share, (first + count) * share});
    }
  }
  return stretches;
}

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
      slice_bytes_[index] = operand.size / slices_of_[index];
      first_touch_[index] = rules.first_touch_miss_share(operand);
      if (is_private(index)) continue;
      shared_.push_back({static_cast<int>(index), operand.streamed && launch.grid.range, strides,
                         std::vector<Slice>(slices_of_[index])});
    }
    if (std::ranges::any_of(shared_, &SharedOperand::follows_steps)) stretches_ = stretches_of(launch.grid);
  }

  /// Plays the next wave, and adds its reads to `reads`.
  void play(Count tiles, std::array<OperandReads, max_operands>& reads) {
    const auto wave = static_cast<int>(live_.size());
    live_.push_back(0);
    current_.clear();
    TileRun before;
    for (Count left = tiles; left > 0 && !shared_.empty(); left -= before.tiles) {
      const TileRun run = walk_.next(left);
      for (SharedOperand& operand : shared_) touch(operand, run, before, wave);
      before = run;
    }

    std::array<OperandReads, max_operands> found{};
    for (std::size_t index = 0; index < launch_.operands.size(); ++index) {
      if (!is_private(index)) continue;
      const Bytes bytes = slice_bytes_[index] * tiles;
      found[index] = {.distinct = bytes, .missed = bytes * first_touch_[index]};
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

  void touch(SharedOperand& operand, const TileRun& run, const TileRun& before, int wave) {
    const auto slice_of = [&](const TileRun& tiles) {
      return std::inner_product(tiles.first.begin(), tiles.first.end(), operand.strides.begin(), Count{0});
    };
    Slice* slices = &operand.slices[slice_of(run)];
    const bool along_the_run = operand.strides[0] != 0;
    if (!operand.follows_steps) {
      if (before.tiles >= run.tiles && slice_of(before) == slice_of(run)) return;
      for (Count tile = 0; tile < (along_the_run ? run.tiles : 1); ++tile)
        touch(operand.index, slices[tile], {0, 1}, wave);
      return;
    }
    const TileGrid& grid = launch_.grid;
    const Stretch* stretches = &stretches_[run.first[0] + (grid.range_axes > 1 ? run.first[1] * grid.extent[0] : 0)];
    if (along_the_run) {
      // Under a table, the slices of the tiles together are what they read, however many steps each runs.
      for (Count tile = 0; tile < run.tiles; ++tile)
        touch(operand.index, slices[tile], grid.irregular > 0 ? Stretch{0, 1} : stretches[tile], wave);
      return;
    }
    Stretch all = stretches[0];
    for (Count tile = 1; tile < run.tiles; ++tile) all = all.hull(stretches[tile]);
    touch(operand.index, *slices, all, wave);
  }

  void touch(int operand, Slice& slice, const Stretch& stretch, int wave) {
    if (slice.wave == wave) {
      slice.touched = slice.touched.hull(stretch);
      return;
    }
    current_.push_back({operand, slice.wave, &slice, slice.touched});
    slice = {wave, stretch, slice.ever_touched.joined(slice.touched)};
  }

  // The tiles of a wave move through their slices side by side. So between two uses of a byte lie all of the waves in
  // between, all that both of its waves use, and on average half of what only one of the two uses.
  void count_misses(int wave, std::array<OperandReads, max_operands>& found) {
    // The slices that one earlier wave used last meet one fate, and there are few such waves.
    groups_.clear();
    Bytes wave_bytes = live_[wave];
    for (const auto& [operand, wave_before, slice, touched_before] : current_) {
      auto group = std::ranges::find(groups_, wave_before, &Group::wave_before);
      if (group == groups_.end()) group = groups_.insert(group, {wave_before});
      const Bytes bytes = slice_bytes_[operand] * slice->touched.length();
      const Bytes again = slice_bytes_[operand] * slice->touched.overlap(slice->ever_touched);
      wave_bytes += bytes;
      found[operand].distinct += bytes;
      found[operand].missed += (bytes - again) * first_touch_[operand];
      group->again[operand] += again;
      group->in_both += slice_bytes_[operand] * slice->touched.overlap(touched_before);
    }
    std::ranges::sort(groups_, std::greater{}, &Group::wave_before);

    int counted = wave;  // `between` holds the bytes last used from this wave on
    Bytes between = 0;
    Bytes among_those = 0;  // of this wave's bytes
    for (const auto& [before, again, in_both] : groups_) {
      if (before < 0) break;
      while (counted > before + 1 && rules_.miss_share(between) < 1) between += live_[--counted];
      const double evicted = rules_.miss_share(between + (live_[before] + wave_bytes - among_those) / 2);
      for (int operand = 0; operand < max_operands; ++operand) found[operand].missed += evicted * again[operand];
      among_those += in_both;
    }
    for (const Group& group : groups_) {
      if (group.wave_before >= 0) live_[group.wave_before] -= group.in_both;
    }
    live_[wave] = wave_bytes;
  }

  struct Group {
    int wave_before = -1;
    std::array<Bytes, max_operands> again{};  ///< that any earlier wave has touched
    Bytes in_both = 0;                        ///< that this wave and that one touch
  };

  const PricedLaunch& launch_;
  const Placement& placement_;
  const CacheRules& rules_;
  std::array<Count, max_operands> slices_of_{};
  std::array<Bytes, max_operands> slice_bytes_{};
  std::array<double, max_operands> first_touch_{};  ///< the share that misses
  GridWalk walk_{launch_.grid};
  std::vector<Stretch> stretches_;
  std::vector<SharedOperand> shared_;
  std::vector<Visit> current_;
  std::vector<Group> groups_;
  std::vector<Bytes> live_;  ///< for each wave, the bytes that it was the last to use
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
