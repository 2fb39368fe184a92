// What an action asks of the GPU in the circumstances in which it runs.
#include <algorithm>

#include "model/cost/costs.hpp"
#include "model/hardware/mechanisms.hpp"

namespace tilecast {
namespace {

/// The engines' blocks come as if by clockwork, and keep two resources full at once. Real ones come in bunches.
double loss_in_balance(const ActionCost::WaitingTile& tile, const Situation& situation, double groups) {
  const Cycles unhindered = tile.cycles + tile.latency_us * situation.clock_mhz + (groups - 1) * tile.collisions;
  const Cycles on_sm = std::max(unhindered, groups * tile.on_busiest_unit);
  const Cycles in_dram = groups * tile.dram_us * situation.clock_mhz * situation.sharers;
  const double balance = std::min(on_sm, in_dram) / std::max(on_sm, in_dram);
  return balance * balance * balance * (1 - 1 / groups);
}

/// From the longer of the two, at a softness of 0, to two queues in series.
Cycles softly(Cycles first, Cycles second, double softness) {
  const Cycles longer = std::max(first, second);
  return longer + softness * (in_series(first, second) - longer);
}

}  // namespace

void ActionCost::add_bunching(const Situation& situation, Demand& result) const {
  const double slower = 1 + mechanisms->balance_loss * loss_in_balance(*tile, situation, situation.blocks * copies);
  for (Cycles& busy : result.busy) busy *= slower;
  result.duration *= slower;
  result.latency *= slower;
}

ByResource ActionCost::busy(const Situation& situation) const {
  Demand result = on_sm;
  if (moves) add_transfer(situation, result);
  if (tile && situation.wave == Wave::later) add_bunching(situation, result);
  return result.busy;
}

/// An SM has one part in this many of L2's bandwidth for its reads.
double ActionCost::l2_sharers(const Situation& situation) const {
  const double idle = std::max(sms - situation.sharers, 0.0);
  const double sharers = situation.sharers + mechanisms->uneven_reads * idle;
  if (situation.wave == Wave::first) return sharers + (situation.blocks > 1 ? bunching.of_first_wave * idle : 0);
  // The GPCs that take the tail can be no fuller than in a whole wave.
  const double room = std::max(bunching.slots / situation.blocks - sharers, 0.0);
  return sharers + std::min(bunching.of_tail * situation.sharers, mechanisms->tail_room * room);
}

void ActionCost::add_transfer(const Situation& situation, Demand& result) const {
  const Mechanisms& costs = *mechanisms;
  const Memory& beyond = memory[static_cast<std::size_t>(situation.wave)];
  const double cycles_per_chip_us = situation.clock_mhz * situation.sharers;
  // A few blocks fall unevenly on the GPCs, so the launch gains only a part of the bandwidth that idle SMs leave.
  const double idle_cycles_per_us = situation.clock_mhz * std::max(sms - situation.sharers, 0.0);
  const Cycles in_dram = beyond.dram_us * cycles_per_chip_us;
  result.busy[Resource::dram] = in_dram;
  result.busy[Resource::l2_write] =
      beyond.l2_write_us * (cycles_per_chip_us + costs.uneven_writes * idle_cycles_per_us);
  if (on_sm.busy[Resource::store_link] > 0) {
    result.busy[Resource::l2_write] =
        in_series(result.busy[Resource::l2_write], costs.store_coupling * on_sm.busy[Resource::store_link]);
  }
  if (beyond.l2_read_us == 0) return;

  const Cycles in_l2 =
      (beyond.l2_read_us + costs.fill_read_cost * beyond.dram_us) * situation.clock_mhz * l2_sharers(situation);
  result.duration = softly(on_sm.duration * (1 + contention_per_sm * situation.sharers), in_l2,
                           waited_for ? costs.plain_link_softness : costs.link_softness);
  if (asking > 0) result.duration = softly(result.duration, asking, costs.asking_softness);
  result.busy[Resource::load_link] = slips_through ? 0 : result.duration;
  result.busy[Resource::dram] =
      softly(in_dram, std::min(beyond.l2_read_us * cycles_per_chip_us, in_dram), costs.dram_softness);
}

void ActionCost::add_latency(const Situation& situation, Demand& result) const {
  const Mechanisms& costs = *mechanisms;
  const Memory& beyond = memory[static_cast<std::size_t>(situation.wave)];
  if (beyond.l2_read_us == 0) return;
  const double cycles_per_chip_us = situation.clock_mhz * situation.sharers;
  result.latency += beyond.latency_us * situation.clock_mhz;
  if (beyond.straggler_us > 0)
    result.latency += in_series(beyond.straggler_us * situation.clock_mhz, result.duration) - result.duration;
  if (waited_for && result.latency > 0 && (rounds > 1 || situation.wave == Wave::later)) {
    // The engines queue a block for all its rounds at once. In truth the others have their turns while it waits.
    const double groups = situation.blocks * copies;
    const Cycles later_rounds = result.latency * std::max(1 - 1 / rounds, 0.0);
    const Cycles exposed = situation.wave == Wave::first ? later_rounds : result.latency;
    const Cycles for_all = groups * result.busy[Resource::dram];
    const Cycles waits = later_rounds + costs.plain_queueing * for_all * exposed / (for_all + exposed);
    const Cycles others_work = situation.wave == Wave::first ? (groups - 1) * round_work : 0;
    result.duration += in_series(waits, others_work) - others_work;
    result.latency -= later_rounds;
  }
  if (beyond.in_flight_dram_us > 0) {
    // Little's law with a soft knee: a slot's round trip is the unloaded one while little is in flight, and the time
    // to serve all that is in flight when much is.
    const Cycles unloaded = result.duration + result.latency + slot_held;
    const Cycles served = situation.blocks * beyond.in_flight_dram_us * cycles_per_chip_us;
    const Cycles soft = in_series(unloaded, served);
    result.latency += costs.busy_dram_cycles * served / soft;
    result.queueing = std::lerp(std::max(unloaded, served), soft, costs.queue_softness) - unloaded;
  }
}

}  // namespace tilecast
