#pragma once

#include <optional>
#include <vector>

#include "triton/ir/program.hpp"

// What the compiler can prove of each value, from the IR and its hints alone.
namespace tilecast::triton {

/// Triton tells the compiler of the arguments that are multiples of this.
inline constexpr int hinted_divisor = 16;

/// Along one dimension. All three are powers of two.
struct Axis {
  Count contiguity = 1;    ///< the length of the aligned runs in which it counts up by one
  Count divisibility = 1;  ///< of the first value of such a run; in bytes for a pointer
  Count constancy = 1;     ///< the length of the aligned runs in which it stays the same

  bool operator==(const Axis&) const = default;
};

struct AxisFacts {
  std::vector<Axis> axes;  ///< a scalar has one
  std::optional<Count> constant;
  IndexBits varying = 0;  ///< a thread computes it once for all the elements that agree in these
  IndexBits offsets = 0;  ///< of those, the bits that change it by a constant, which an instruction can hold
  bool is_data = false;   ///< it comes from memory or is floating-point, and so is no mere index

  bool operator==(const AxisFacts&) const = default;
};

/// By value. `hinted` is an argument that counts as a multiple of 16, or none.
std::vector<AxisFacts> axis_facts(const Program& program, ValueId hinted);

}  // namespace tilecast::triton
