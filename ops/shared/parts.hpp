#pragma once

#include <optional>
#include <utility>

#include "model/cost/priced_plan.hpp"
#include "ops/fitted/tuning.hpp"
#include "ops/request.hpp"

// Pieces that the lowerings of different operators share.
namespace tilecast {

inline constexpr int widest_access_bytes = 16;
inline constexpr int register_bytes = 4;
inline constexpr int bank_row_bytes = 128;  ///< what shared memory and L1 deliver at once
inline constexpr int warpgroup_warps = 4;
inline constexpr int warpgroup_rows = 64;  ///< of an asynchronous tensor instruction
inline constexpr int mma_rows = 16;        ///< of a warp's share of any tensor instruction
inline constexpr int tensor_memory_lanes = 128;

/// How a tile's rows lie in global memory.
struct RowAccess {
  Count row_bytes = 0;                     ///< contiguous ones, in the tile
  Count pitch_bytes = 0;                   ///< from one row to the next
  int vector_bytes = widest_access_bytes;  ///< of one thread's access
};

/// The largest power of two up to `most` that divides `bytes`.
constexpr int alignment(Count bytes, int most) { return static_cast<int>((bytes | most) & -(bytes | most)); }

/// An operand's `request_cost`. Rows that straddle lines or sectors, and narrow accesses, take more requests.
double read_cost(const RowAccess& access, const Tuning& tuning);
double write_cost(const RowAccess& access, const Tuning& tuning);

/// An operand's `dram_cost`. Short rows that lie far apart open DRAM's pages more often.
double dram_cost(const RowAccess& access, const Tuning& tuning);

struct Registers {
  int allocated = 0;
  double spilled = 0;
};

/// What the compiler gives each thread. It would like `wanted`, and spills what it cannot have of `essential`.
Registers allocate_registers(double wanted, double essential, int threads, const Context& request);

/// The fewest columns of tensor memory that hold so many accumulators; 0 if the path keeps them in registers.
Count accumulator_columns(Count accumulators, MatrixPath path, const Hardware& hardware);

/// The L1 traffic of a block in each step, to write and reload what its threads spill.
Bytes spill_bytes(const Registers& registers, int threads, const Tuning& tuning);

/// Adds a warning to the plan if the threads spill.
void warn_of_spills(const Registers& registers, PricedPlan& plan);

/// A launch that adds up `splits` fp32 partial results for each of `elements` outputs.
PricedLaunch reduction_launch(Count elements, int splits, DType out, const Tuning& tuning);

/// A launch that copies an array into another layout.
PricedLaunch copy_launch(Bytes size, const Tuning& tuning);

enum class RoughClock {
  highest,
  settled,  ///< the one that the plan's power allows, which takes several times as long to find
};

/// The time of a plan by the closed form, with a cold cache. Implementations choose by it.
double rough_time_us(const PricedPlan& plan, const Hardware& hardware, RoughClock clock = RoughClock::highest);

/// Keeps the fastest of the plans offered to it that fit, or the first refusal if none does.
class Fastest {
 public:
  explicit Fastest(const Hardware& hardware) : hardware_(hardware) {}

  /// A plan with a `handicap` has to be faster by that share.
  void offer(Lowered candidate, double handicap = 0);
  Lowered take() { return std::move(best_).value(); }

 private:
  const Hardware& hardware_;
  std::optional<Lowered> best_;
  double best_handicap_ = 0;
  std::optional<double> best_us_;  ///< left open while there is nothing to compare
};

/// Gives every launch the registers that the request pins, if it does.
PricedPlan with_pinned_registers(PricedPlan plan, const Context& request);

}  // namespace tilecast
