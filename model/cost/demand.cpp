// What an action asks of the GPU in the circumstances in which it runs.
#include <algorithm>

#include "model/cost/costs.hpp"

namespace tilecast {
namespace {

/// The engines' blocks come as if by clockwork, and keep two resources full at once. Real ones come in bunches.
double loss_in_balance(const ActionCost::WaitingTile& tile, const Situation& situation, double groups) {
  const Cycles unhindered = tile.cycles + tile.latency_us * situation.clock_mhz + (groups - 1) * tile.collisions;
  const Cycles on_sm = std::max(unhindered, groups * tile.on_busiest_unit);
  const Cycles in_dram = groups * tile.dram_us * situation.clock_mhz * situation.sharers;
  const double balance = std::min(on_sm, in_dram) / std::max(on_sm, in_dram);
  return tile.balance_loss * balance * balance * balance * (1 - 1 / groups);
}

}  // namespace

Demand ActionCost::demand(const Situation& situation) const {
  const Memory& beyond = memory[static_cast<std::size_t>(situation.wave)];
  const double cycles_per_chip_us = situation.clock_mhz * situation.sharers;
  Demand result = on_sm;
  result.duration += (situation.blocks * copies - 1) * collision;
  if (beyond.l2_read_us > 0) {
    result.duration =
        in_series(on_sm.duration * (1 + contention_per_sm * situation.sharers), beyond.l2_read_us * cycles_per_chip_us);
    result.busy[Resource::load_link] = result.duration;
  }
  result.busy[Resource::l2_write] = beyond.l2_write_us * cycles_per_chip_us;
  result.busy[Resource::dram] = beyond.dram_us * cycles_per_chip_us;
  result.latency += beyond.latency_us * situation.clock_mhz;
  if (beyond.straggler_us > 0)
    result.latency += in_series(beyond.straggler_us * situation.clock_mhz, result.duration) - result.duration;
  if (waited_for && result.latency > 0 && (rounds > 1 || situation.wave == Wave::later)) {
    // The engines queue a block for all its rounds at once. In truth the others have their turns while it waits.
    const double groups = situation.blocks * copies;
    const Cycles later_rounds = result.latency * std::max(1 - 1 / rounds, 0.0);
    const Cycles exposed = situation.wave == Wave::first ? later_rounds : result.latency;
    const Cycles in_dram = groups * result.busy[Resource::dram];
    const Cycles waits = later_rounds + queue_softness * in_dram * exposed / (in_dram + exposed);
    const Cycles others_work = situation.wave == Wave::first ? (groups - 1) * round_work : 0;
    result.duration += in_series(waits, others_work) - others_work;
    result.latency -= later_rounds;
  }
  if (beyond.in_flight_dram_us > 0) {
    // Little's law with a soft knee: a slot's round trip is the unloaded one while little is in flight, and the time
    // to serve all that is in flight when much is.
    const Cycles unloaded = result.duration + result.latency + slot_held;
    const Cycles served = situation.blocks * beyond.in_flight_dram_us * cycles_per_chip_us;
    const Cycles sharp = std::max(unloaded, served);
    result.queueing = sharp - unloaded + queue_softness * (in_series(unloaded, served) - sharp);
  }
  if (tile && situation.wave == Wave::later) {
    const double slower = 1 + loss_in_balance(*tile, situation, situation.blocks * copies);
    for (Cycles& busy : result.busy) busy *= slower;
    result.duration *= slower;
    result.latency *= slower;
  }
  return result;
}

}  // namespace tilecast
