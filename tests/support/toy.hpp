#pragma once

#include <initializer_list>
#include <utility>
#include <vector>

#include "model/cost/costs.hpp"
#include "model/hardware/mechanisms.hpp"

// A GPU and launches with round numbers, for timings that can be worked out by hand.
namespace tilecast::toy {

inline constexpr double clock_mhz = 1000;  ///< so that a microsecond is 1,000 cycles

/// Only the number of blocks limits what an SM holds.
inline Hardware gpu(int sms, int blocks_per_sm = 1) {
  return {.sm = {.count = sms,
                 .gpc_sms = {sms},
                 .partitions = 1,
                 .max_warps = 64,
                 .max_blocks = blocks_per_sm,
                 .max_threads_per_block = 1024},
          .shared = {.allocation_unit_bytes = 1},
          .mechanisms = std::make_shared<Mechanisms>()};
}

/// An action with the cost that it is to have.
struct Step {
  PricedAction action;
  ActionCost cost;

  Step& takes(int buffer) { return action.takes = buffer, *this; }
  Step& fills(int buffer) { return action.fills = buffer, *this; }
  Step& holds(int buffer) { return action.holds = true, takes(buffer); }
  Step& frees(int buffer) { return action.frees = buffer, *this; }
  Step& in(Phase phase) { return action.phase = phase, *this; }
  Step& waits(Cycles cycles) { return cost.on_sm.duration += cycles, *this; }

  /// It takes this long with all of the chip's DRAM bandwidth.
  Step& from_dram(Cycles cycles) {
    static const Mechanisms none{};
    cost.mechanisms = &none;
    cost.moves = true;
    for (ActionCost::Memory& memory : cost.memory) memory.dram_us = cycles / clock_mhz;
    return *this;
  }
};

inline Step work(Cycles cycles, Resource unit = Resource::matrix) {
  Step step;
  step.cost.on_sm.duration = step.cost.on_sm.busy[unit] = cycles;
  return step;
}

inline Step load(Cycles on_link, Cycles latency) {
  Step step = work(on_link, Resource::load_link);
  step.action.kind = PricedAction::Kind::load;
  step.cost.on_sm.latency = latency;
  return step;
}

struct Kernel {
  Hardware hardware = gpu(1);
  PricedLaunch launch{.block = {.threads = warp_threads}};
  ActionCosts costs;

  Kernel(Count tiles, Count steps) {
    launch.grid = {.extent = {tiles, 1, 1, 1}, .raster_group = max_count, .steps = steps};
  }

  explicit Kernel(const std::vector<Count>& lengths) : Kernel(std::ssize(lengths), std::ranges::max(lengths)) {
    launch.grid.range = [lengths](const TilePosition& tile) { return StepRange{0, lengths[tile[0]]}; };
  }

  Kernel& on(Hardware other) { return hardware = std::move(other), *this; }
  Kernel& persistent() { return launch.persistent = true, *this; }
  Kernel& slots(std::array<int, max_buffers> stages) { return launch.stages = stages, *this; }

  Kernel& role(std::initializer_list<Step> steps, int copies = 1) {
    PricedRole& added = launch.roles.emplace_back(PricedRole{.copies = copies});
    for (const Step& step : steps) {
      added.actions.push_back(step.action);
      costs.push_back(step.cost);
    }
    return *this;
  }

  /// A copy role that feeds a multiplying one.
  Kernel& pipeline(int stages, Step copy, Cycles multiply) {
    return slots({stages}).role({copy.fills(0)}).role({work(multiply).takes(0)});
  }

  CostedLaunch costed() const {
    CostedLaunch result(launch, place(launch, hardware), {});
    result.costs = costs;
    return result;
  }
};

}  // namespace tilecast::toy
