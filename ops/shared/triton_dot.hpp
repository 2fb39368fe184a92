#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>
#include <variant>

#include "ops/request.hpp"
#include "triton/compiler/dot_rules.hpp"

// Which `tl.dot` Triton 3.6 compiles. tests/triton/verdicts.py checks the rules of this folder against the compiler.
namespace tilecast {

inline constexpr int smallest_triton_tile = 16;

/// An entry of the list that a GEMM hands to the autotuner. Its depth is in bytes, so that it serves every type.
struct TritonGemmConfig {
  int tile_m;
  int tile_n;
  int tile_k_bytes;
  int stages;
  int warps;

  bool operator==(const TritonGemmConfig&) const = default;
};

/// The least length of the side that a dot sums over.
constexpr int smallest_triton_depth(DType type) { return facts(type).bits == 8 ? 32 : smallest_triton_tile; }

struct TritonSide {
  std::string_view option;
  int length = 0;
  bool summed = false;
};

/// Refuses tile sides and warp counts that Triton cannot compile.
std::optional<Refusal> require_triton_shape(std::initializer_list<TritonSide> sides, int warps, DType type);

using triton::DotInstruction;
using TritonDot = triton::Dot;

/// Refuses a type that the GPU lacks, or that Triton cannot multiply there.
std::optional<Refusal> require_triton_type(DType type, const Hardware& hardware);

/// The assembler cannot spill the accumulators of a `wgmma`, and stops if a thread has no room for them.
std::optional<Refusal> require_wgmma_registers(const TritonDot& dot, int columns, const Context& request);

/// Adds a warning to the plan if the GPU has tensor cores for the problem's type, and Triton leaves them idle.
void warn_of_idle_tensor_cores(const TritonDot& dot, DType type, const Context& request, PricedPlan& plan);

}  // namespace tilecast
