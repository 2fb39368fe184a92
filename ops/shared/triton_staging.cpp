#include "ops/shared/triton_staging.hpp"

#include <algorithm>
#include <cmath>

#include "model/plan/occupancy.hpp"
#include "ops/shared/parts.hpp"

namespace tilecast {
namespace {

constexpr int narrowest_copy_bytes = 4;  // of cp.async

/// An access to one element holds a whole bank, `conflicts` times over. A byte takes a second instruction, which moves
/// it within its register.
Work single_accesses(double of_a_thread, double element_bytes, double conflicts) {
  return {.alu = element_bytes < register_bytes ? of_a_thread : 0,
          .shared = of_a_thread,
          .wavefronts = of_a_thread * conflicts};
}

/// For FMA, a thread needs whole rows of the operand. It may have loaded them, or get them from its own warp.
bool stays_in_registers(const DotOperand& operand, const TritonDot& dot, int access) {
  if (dot.instruction != DotInstruction::fma) return false;
  const int side = operand.results.rows;
  const ThreadLayout loaded = operand.along_depth ? access_layout(side, operand.depth, dot.warps, access)
                                                  : access_layout(operand.depth, side, dot.warps, access).transposed();
  return !needs_shared_memory(loaded.threads, operand.results.whole_rows(operand.depth).threads);
}

}  // namespace

Staging triton_staging(const DotOperand& operand, const TritonDot& dot, int stages, const Hardware& hardware) {
  const double element = element_bytes(operand.type);
  const double math_element = element_bytes(dot.math);
  const int side = operand.results.rows;
  const double elements = 1.0 * side * operand.depth;
  const int access = operand.along_depth ? access_elements(side, operand.depth, dot.warps, element, operand.pitch)
                                         : access_elements(operand.depth, side, dot.warps, element, operand.pitch);
  const bool converted = element < math_element;
  const bool scattered = !operand.along_depth && needs_depth_contiguous(dot);
  const bool copy_scatters = scattered && !converted;
  const bool pipelined =
      stages > 1 && hardware.shared.async_copy && (copy_scatters ? 1 : access) * element >= narrowest_copy_bytes;

  Staging staging{.widened = converted && !dot.asynchronous()};
  const auto stored = static_cast<Count>(std::ceil(elements * operand.stored_bytes));
  if (pipelined) {
    // An instruction that reads the buffers itself holds one more, for the multiplication under way.
    staging.buffers = dot.asynchronous() && !converted ? stages : stages - 1;
    staging.buffer_bytes = stored;
  }
  if (pipelined ? dot.asynchronous() && converted : !stays_in_registers(operand, dot, access)) {
    // Only mma.sync's operands are converted after they have been read from shared memory.
    staging.step_bytes = dot.instruction == DotInstruction::mma ? stored : static_cast<Count>(elements * math_element);
  }

  const double of_a_thread = elements / (dot.warps * warp_threads);
  if (scattered) {
    staging.transposition =
        single_accesses(of_a_thread, math_element, triton::scatter_passes(side, access, pipelined && copy_scatters));
  } else if (dot.instruction == DotInstruction::mma && !operand.along_depth && element != 2 &&
             element <= register_bytes) {
    // They take the place of ldmatrix, which turns only 16 bits.
    staging.transposition =
        single_accesses(of_a_thread * operand.results.warps_in_a_row(), element, 1 - element / register_bytes);
  }
  return staging;
}

double assembled_registers(double wanted, int threads, const Hardware& hardware, RegisterSqueeze squeeze) {
  const auto [kept_share, fewest] = squeeze;
  const int most = hardware.sm.max_warps * warp_threads;
  for (int resident = 2 * threads; resident <= most; resident += threads) {
    const int limit = register_limit(resident, hardware);
    if (limit < wanted) return limit >= std::max<double>(kept_share * wanted, fewest) ? limit : wanted;
  }
  return wanted;
}

}  // namespace tilecast
