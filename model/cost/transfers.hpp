#pragma once

#include <span>
#include <vector>

#include "base/dtype.hpp"
#include "base/small_vector.hpp"
#include "model/cost/priced_plan.hpp"
#include "model/hardware/hardware.hpp"
#include "model/plan/reach.hpp"
#include "model/plan/requests.hpp"

// What the accesses of a launch ask of L1, of the SM's link, of L2 and of DRAM.
namespace tilecast {

/// An access in its place in a launch. Amounts are for all the runs in one pass of its action, by one copy of its role.
struct Transfer {
  const Access* access = nullptr;
  const Action* action = nullptr;
  int array = 0;
  int memory = 0;  ///< the array that it is a view of, or else itself
  bool stores = false;
  double repeats = 1;  ///< in one pass of its action
  double passes = 1;   ///< of its action in a tile, by all the copies of its role
  Ranges ranges;
  Reach reach;
  Requests requests;

  double wavefronts = 0;  ///< through L1 or shared memory
  Cycles link_cycles = 0;
  std::array<Bytes, max_operands> bytes{};  ///< that pass the link, by operand
  double beyond_l1 = 1;                     ///< the share of its requests
  double in_flight_for_others = 0;          ///< a further share, which waits for lines that a neighbour has asked for
};

inline constexpr std::size_t usual_transfers = 12;

/// What the launches before have left in L2.
struct ArrayHistory {
  DType type = DType::fp32;
  Bytes read = 0;                ///< distinct bytes, before any launch wrote it
  Bytes written = 0;             ///< distinct bytes
  Bytes read_beyond_writes = 0;  ///< by a later launch, and so an input too
  bool read_back = false;
  bool dirty = false;                ///< the launch before wrote it
  std::optional<Bytes> bytes_since;  ///< that have passed through L2 since the middle of the last launch to touch it
};

/// Of each array of a plan.
using History = SmallVector<ArrayHistory, usual_transfers>;

/// Prices the transfers, whose reach and requests are known, gives the launch its operands, and moves the history on.
/// `blocks` are those that run at once on one SM, and `resident` those on the chip.
void price_transfers(std::span<Transfer> transfers, double blocks, double resident, const Hardware& hardware,
                     History& history, PricedLaunch& launch);

}  // namespace tilecast
