#pragma once

#include <array>

#include "model/cost/conditions.hpp"
#include "model/cost/placement.hpp"
#include "model/cost/priced_plan.hpp"
#include "model/hardware/hardware.hpp"

namespace tilecast {

/// What L2 makes of the reads of one operand by some waves.
struct OperandReads {
  Bytes requested = 0;  ///< delivered to SMs
  Bytes distinct = 0;   ///< counting the bytes that a wave shares once
  Bytes missed = 0;     ///< read from DRAM
};

/// The first wave starts in lockstep on a cache that knows nothing of the launch, so it is kept apart.
enum class Wave { first, later };

struct L2Traffic {
  std::array<std::array<OperandReads, max_operands>, 2> reads{};
  Bytes written = 0;
  Bytes written_back = 0;             ///< to DRAM, before the launch ends
  Bytes refilled = 0;                 ///< read from DRAM for the sake of writes
  double first_touch_miss_share = 0;  ///< of the code, and of the places that are written
  Bytes overflowing = 0;              ///< of the results, those that L2 has no room to keep
  Bytes stalling = 0;                 ///< of those that stay in L2, but hold the reads up as if they were written back

  std::array<OperandReads, max_operands>& in(Wave wave) { return reads[static_cast<int>(wave)]; }
  const std::array<OperandReads, max_operands>& in(Wave wave) const { return reads[static_cast<int>(wave)]; }
  Bytes dram_read() const;
  Bytes requested() const;
};

/// The slices of an operand that so many tiles in a row touch.
double slices_touched(const TileGrid& grid, Axes axes, double tiles);

/// All the tiles touch the same slice.
bool is_common(Axes axes, const TileGrid& grid);

/// The rules of the L2 cache, which the closed-form estimate and the simulator's replay share.
class CacheRules {
 public:
  CacheRules(const PricedPlan& plan, const Hardware& hardware, Cache cache, TimerKind timer = TimerKind::device);

  /// The share of data that is gone after `distance` other bytes have passed. Hashed sets and two partitions make the
  /// edge soft.
  double miss_share(Bytes distance) const;

  /// The share of an operand that is not in L2 when the launch first touches it.
  double first_touch_miss_share(const PricedOperand& operand) const;

  /// Rounds the misses up to DRAM's bursts. Counts the launch's writes, and those that `traffic`'s reads and later
  /// writes push out to DRAM.
  void add_writes(const PricedLaunch& launch, const Placement& placement, L2Traffic& traffic) const;

  /// The share of the tiles of later waves that have fallen out of step with their neighbours.
  double strays(const Placement& placement) const;

  /// The share of a slice that such a tile misses, if the tiles since the last one to read it touch so many bytes.
  double stray_miss_share(Bytes between) const;

 private:
  const L2Spec& l2_;
  Cache cache_;
  const Mechanisms& costs_;
  Bytes left_dirty_ = 0;     ///< by the timer's flush, and pushed out by the call
  Bytes footprint_ = 0;      ///< all that a call reads and writes
  Bytes between_calls_ = 0;  ///< the reuse distance of its inputs from one call to the next
};

/// Estimates a launch's L2 traffic from the reuse distances of its grid's loop nest.
L2Traffic estimate_l2_traffic(const PricedLaunch& launch, const Placement& placement, const CacheRules& rules);

/// Adds the misses of tiles that share a slice, but read it too far apart for L2 to hold it between them.
void add_stray_misses(const PricedLaunch& launch, const Placement& placement, const CacheRules& rules,
                      L2Traffic& traffic);

}  // namespace tilecast
