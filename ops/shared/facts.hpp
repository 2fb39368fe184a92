#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "base/dtype.hpp"
#include "base/units.hpp"
#include "model/plan/plan.hpp"
#include "ops/chain.hpp"
#include "ops/request.hpp"

// What the lowerings write plans with.
namespace tilecast {

/// The sum keeps the fewer chains, and whichever has matrix instructions.
Work& operator+=(Work& work, const Work& more);
Work operator+(const Work& work, const Work& more);
Work operator*(double runs, Work work);

/// So many accesses of shared memory, each of which takes `wavefronts`.
inline Work shared_accesses(double count, double wavefronts) {
  return {.shared = count, .wavefronts = count * wavefronts};
}

/// A chain's operations on so many elements.
inline Work chain_work(OpCost each, double elements) {
  return {.fma = (each.fma_ops - each.alu_ops) * elements,
          .alu = each.alu_ops * elements,
          .special = each.special_ops * elements};
}

inline constexpr double reconvergence_waits =
    6;  // hand-set: of a warp's lanes after a branch, as long as a barrier takes

/// In each step, a thread writes and reloads the words that its registers have no room for.
inline Work spill_work(double words) { return {.spill_loads = words, .spill_stores = words}; }

inline Array array_of(std::string array, DType type, std::vector<Count> shape) {
  return {std::move(array), std::string(name(type)), std::move(shape)};
}

/// The side of a box that moves by its own size with a variable.
constexpr Side tiled(Count size, Affine::Variable variable) { return {size, {variable, size}}; }

/// So many `mma.sync` instructions of the type's usual shape, which is 32 bytes deep.
inline Work mma_work(DType type, double count) {
  return {.matrix =
              MatrixWork{MatrixInstruction::mma, std::string(name(type)), {16, 8, 256 / facts(type).bits}, count}};
}

/// The store of accumulators in the layout of `mma.sync`, straight from the registers: 32 bytes of each of eight rows.
/// Lanes trade 16-bit values to fill a sector. Without `vectors`, each element goes alone.
Action fragment_store(Access target, DType type, double accumulators, bool vectors, const CompiledCode& code);

/// What an answer says of a plan beside its facts.
struct PlanNotes {
  Schedule schedule;
  double tile_efficiency = 1;
  std::optional<int> main_launch = 0;  ///< the longest if left out, and then every launch gets the pinned registers
  double data_registers = 0;           ///< that a thread of the main launch needs in its loop, or else spills
  std::string_view family{};
};

/// Of each thread. The compiler would like `wanted`, and spills what it cannot have of `essential`.
struct RegisterNeeds {
  double wanted = 0;
  double essential = 0;

  int asked() const { return static_cast<int>(std::lround(std::min<double>(wanted, max_dimension))); }
};

/// Prices the plan for the request's GPU, with the registers that the request pins.
Lowered priced(Plan plan, const PlanNotes& notes, const Context& request);

/// The same answer, with the launches of other facts.
Lowered repriced(PricedPlan plan, Plan facts, const Hardware& hardware);

/// Puts the plan's last launch before the others.
inline void run_last_launch_first(Plan& plan) { std::ranges::rotate(plan.launches, plan.launches.end() - 1); }

/// Gives a library's launch what cannot be seen of its start.
void add_unseen_start(const Tuning& tuning, Launch& launch);

}  // namespace tilecast
