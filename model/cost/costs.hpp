#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "model/cost/placement.hpp"
#include "model/cost/priced_plan.hpp"
#include "model/cost/reuse.hpp"
#include "model/hardware/hardware.hpp"

// What each action of a plan costs on a GPU. Both engines take their costs from here.
namespace tilecast {

/// What an action can occupy. The last two belong to the whole chip, and an SM has a share of them.
enum class Resource { matrix, fma, special, shared, load_link, store_link, l2_write, dram };
inline constexpr std::size_t resource_count = 8;
inline constexpr std::size_t sm_resource_count = 6;

struct ByResource : std::array<Cycles, resource_count> {
  using std::array<Cycles, resource_count>::operator[];
  constexpr Cycles& operator[](Resource resource) { return (*this)[static_cast<std::size_t>(resource)]; }
  constexpr Cycles operator[](Resource resource) const { return (*this)[static_cast<std::size_t>(resource)]; }
};

/// One run of an action, if nothing else is in its way.
struct Demand {
  ByResource busy{};
  Cycles duration = 0;  ///< on the SM's own resources
  Cycles latency = 0;   ///< from the end of a load's transfer to the use of its data
  Cycles queueing = 0;  ///< further latency once the pipeline runs, from the other loads in flight
};

/// The circumstances in which an action runs.
struct Situation {
  double clock_mhz = 0;
  double sharers = 1;  ///< an SM has one part in this many of L2's and DRAM's bandwidth
  Wave wave = Wave::first;
  double blocks = 1;  ///< on the SM
};

/// An action's costs, in the clock domain of the resource that bears them.
struct ActionCost {
  /// Microseconds of the whole chip's L2 and DRAM, and of latency.
  struct Memory {
    double l2_read_us = 0;
    double l2_write_us = 0;
    double dram_us = 0;
    double latency_us = 0;
    double in_flight_dram_us = 0;  ///< of all the loads that the block has in flight beside this one
  };
  Demand on_sm;
  Cycles matrix_cycles = 0;      ///< of `on_sm.busy[Resource::matrix]`, without interference
  int copies = 1;                ///< of its role in a block
  Cycles collision = 0;          ///< added by each other block or copy of the role on the SM
  double loads_in_flight = 0;    ///< of a block, if this is a load in a pipeline
  double contention_per_sm = 0;  ///< of the link, for each SM at work
  double link_queueing = 0;
  double queue_softness = 0;
  Cycles slot_held = 0;          ///< by the work that uses the load
  std::array<Memory, 2> memory;  ///< by wave

  Demand demand(const Situation& situation) const;
};

/// A launch on a GPU, with all that is known before it runs.
struct CostedLaunch {
  const PricedLaunch& launch;
  Placement placement;
  L2Traffic traffic;
  std::vector<ActionCost> costs;  ///< of the actions of each role in turn
  double overhead_us = 0;         ///< before the first block starts and after the last ends
  double block_us = 0;            ///< from the dispatch of one block to that of the next
};

CostedLaunch cost_launch(const PricedLaunch& launch, Placement placement, const L2Traffic& traffic,
                         const Hardware& hardware);

/// The datasheet's rate for a launch's matrix work, for each SM; 0 if the GPU cannot do it.
double matrix_flops_per_clock(DType math, MatrixPath path, const Hardware& hardware);

/// The same for a launch. The zeros of a 2:4 operand count as multiplied.
double matrix_flops_per_clock(const PricedLaunch& launch, const Hardware& hardware);

/// A launch's amounts, summed over its tiles.
struct LaunchTotals {
  PricedWork work;
  Cycles matrix_cycles = 0;
  Bytes l2_to_sm = 0;
};

LaunchTotals totals(const CostedLaunch& costed);

}  // namespace tilecast
