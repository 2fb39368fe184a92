#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.hpp"
#include "model/hardware/hardware.hpp"
#include "model/plan/block.hpp"
#include "model/plan/schedule.hpp"
#include "model/plan/tile_grid.hpp"

// The one description of a kernel that both engines read. It holds amounts (operations, bytes, cycles of waiting), and
// no name of a kernel or a GPU.
namespace tilecast {

inline constexpr int max_operands = 6;
inline constexpr int max_buffers = 4;
inline constexpr int no_buffer = -1;

/// An array in global memory. A tile touches one slice of it, and tiles that agree on `axes` touch the same slice.
struct PricedOperand {
  Bytes size = 0;
  Axes axes = Axes().set();
  bool written = false;
  bool streamed = false;          ///< a tile reads the part of its slice that belongs to its steps
  bool from_last_launch = false;  ///< the launch before wrote it, so it may still be in L2
  double multicast = 1;           ///< blocks that one read from L2 serves
  double dram_cost = 1;           ///< time in DRAM, relative to the same bytes in whole lines
  double request_cost = 1;        ///< time on the way to L2, relative to the same bytes in wide, aligned requests
  double overfetch = 1;           ///< bytes that DRAM moves for each that L2 misses, since it moves whole bursts
  std::optional<Bytes> reuse_distance{};  ///< it was last touched this many bytes earlier, if the lowering knows
};

/// What all the warps of a role do in one go.
struct PricedWork {
  double matrix_flops = 0;  ///< padding included
  double fma_ops = 0;       ///< instructions of single threads, at the fp32 rate
  double special_ops = 0;   ///< exponentials, reciprocals and roots
  Bytes shared_bytes = 0;   ///< read and written by the warps
  Bytes filled_bytes = 0;   ///< that copies wrote to shared memory for this work
  Cycles wait = 0;          ///< barriers and dependent latencies, which hold up the role but no unit

  PricedWork times(double share) const {
    return {matrix_flops * share, fma_ops * share,      special_ops * share,
            shared_bytes * share, filled_bytes * share, wait * share};
  }

  PricedWork plus(const PricedWork& more) const {
    return {matrix_flops + more.matrix_flops, fma_ops + more.fma_ops,           special_ops + more.special_ops,
            shared_bytes + more.shared_bytes, filled_bytes + more.filled_bytes, wait + more.wait};
  }
};

/// One thing that a role does for each tile, or for each step if it is in the loop.
struct PricedAction {
  enum class Kind {
    load,  ///< asynchronous if it fills a buffer; otherwise the role waits for the data
    work,
    store,  ///< the role waits until the data has left the SM, unless the store `frees` a slot at that time instead
  };
  Kind kind = Kind::work;
  Phase phase = Phase::loop;
  PricedWork work{};
  std::array<Bytes, max_operands> bytes{};  ///< moved for each operand; the mean over full and ragged tiles
  int takes = no_buffer;                    ///< starts once this buffer has a full slot, and frees it at the end
  bool holds = false;                       ///< keeps the slot that it takes, for a later action to free
  int frees = no_buffer;                    ///< frees at its end the slot that the role holds
  int fills = no_buffer;                    ///< starts once this buffer has a free slot, and fills it at the end

  int freed_buffer() const { return takes != no_buffer && !holds ? takes : frees; }
};

/// Warps that run the same program. A copy engine, or the asynchronous copies of the working warps, is a role too.
struct PricedRole {
  std::vector<PricedAction> actions;  ///< in order, and so sorted by phase
  int warps = 1;
  int copies = 1;  ///< independent groups of `warps`, each of which does all the work and takes every slot
};

/// How well a kernel's code uses the units. The figures come from its implementation's fitted constants.
struct Efficiency {
  double matrix = 1;        ///< of the achieved rate of the matrix instruction
  double interference = 0;  ///< share of the time on other units during which the matrix unit cannot be fed
  double stall = 0;         ///< dependency stalls of a lone warp, relative to its time on the non-matrix units
  double matrix_stall = 0;  ///< the same, relative to its time on the matrix unit
  double collisions =
      0;  ///< share of another block's or group's work that a role waits out even if the units have room
  double fill_conflicts = 1;  ///< share of the copies' writes to shared memory that keep the warps' accesses waiting
  Cycles load_latency = 0;    ///< from the issue of a copy to its first request, and from its arrival to its use
  double round_trips = 1;     ///< to memory, one after another, that a load is made of
  double load_cost = 1;      ///< of a read over a shared link, relative to the microbenchmark's, whose SMs keep in step
  double link_queueing = 0;  ///< how much the loads that an SM has in flight delay one another
  double link_contention = 0;  ///< further time on an SM's link when all SMs are at work, since neighbours share one
  double neighbour_merge = 0;  ///< share of L2 accesses saved on a slice that tiles dispatched together ask for
  double queue_softness = 0;   ///< how early the latency of a load rises on the way to full bandwidth
  double multicast_link_share = 1;  ///< of the usual time on the link, for bytes that another block asked for
  double drift = 0;  ///< share of the tiles of later waves that have fallen out of step with their neighbours
};

struct PricedLaunch {
  BlockResources block;
  int cluster_blocks = 1;
  bool persistent = false;  ///< a block stays, and its roles go on to the next tile one by one
  DType math = DType::fp32;
  MatrixPath path = MatrixPath::fma;
  bool sparse = false;  ///< the matrix unit skips the zeros of a 2:4 operand
  Efficiency efficiency;
  Bytes code_bytes = 0;   ///< instructions and parameters, which come from DRAM like any data
  double startup_us = 0;  ///< beyond the launch floor: cold instruction caches, descriptors, memsets
  bool paced = false;     ///< blocks wait their turn to be dispatched; where they are long, `startup_us` covers that
  std::optional<Bytes> kept_bytes{};  ///< by which results in a cold L2 grow, if that does not follow from the waves
  Bytes stalling_bytes =
      0;  ///< as long as DRAM would take to write these, it waits while a cold L2 takes in what it keeps

  TileGrid grid;
  std::vector<PricedOperand> operands;
  std::vector<PricedRole> roles;          ///< whoever fills a buffer comes before those who take from it
  std::array<int, max_buffers> stages{};  ///< the slots of each buffer
};

struct PricedPlan {
  std::vector<PricedLaunch> launches;  ///< one after another
  int main_launch = 0;
  std::string_view family;  ///< whose fitted constants went into it
  Schedule schedule;
  Count flops = 0;                   ///< useful operations
  Bytes compulsory_read_bytes = 0;   ///< each input, once
  Bytes compulsory_write_bytes = 0;  ///< each output, once
  Bytes workspace_bytes = 0;         ///< held in DRAM beside the inputs and outputs
  Bytes unread_bytes = 0;            ///< parts of the inputs that are held but never read
  Count recomputed_flops = 0;        ///< done again so that their results need not be stored
  double tile_efficiency = 1;
  std::vector<std::string> warnings;

  const PricedLaunch& main() const { return launches[main_launch]; }
};

}  // namespace tilecast
