#include "ops/shared/triton_dot.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "model/plan/occupancy.hpp"
#include "ops/shared/parts.hpp"

namespace tilecast {

std::optional<Refusal> require_triton_shape(std::initializer_list<TritonSide> sides, int warps, DType type) {
  for (const TritonSide& side : sides) {
    const int least = side.summed ? smallest_triton_depth(type) : smallest_triton_tile;
    if (side.length >= least && std::has_single_bit(static_cast<unsigned>(side.length))) continue;
    return unsupported(fmt::format("triton needs --{} to be a power of two, {} or more{}, and it is {}", side.option,
                                   least, least > smallest_triton_tile ? fmt::format(" in {}", name(type)) : "",
                                   side.length));
  }
  if (std::has_single_bit(static_cast<unsigned>(warps))) return std::nullopt;
  return unsupported(fmt::format("triton needs --warps to be a power of two, and it is {}", warps));
}

std::optional<Refusal> require_triton_type(DType type, const Hardware& hardware) {
  const auto path = fastest_path(type, hardware);
  if (const auto* refusal = std::get_if<Refusal>(&path)) return *refusal;
  if (type != DType::int8 || triton::uses_tensor_cores(type, hardware)) return std::nullopt;
  return unsupported("triton cannot compile an int8 matmul for a GPU before Ampere; try --impl cublas");
}

std::optional<Refusal> require_wgmma_registers(const TritonDot& dot, int columns, const Context& request) {
  const int threads = dot.warps * warp_threads;
  if (threads > request.hardware.sm.max_threads_per_block) return std::nullopt;
  const int needed = triton::least_registers(dot, columns);
  const int offered = request.pinned.registers.value_or(register_limit(threads, request.hardware));
  if (needed <= offered) return std::nullopt;
  return Refusal{Refusal::Kind::does_not_fit,
                 fmt::format("a block needs {} registers for each of its {} threads to issue one wgmma, and has {}",
                             needed, threads, offered)};
}

void warn_of_idle_tensor_cores(const TritonDot& dot, DType type, const Context& request, PricedPlan& plan) {
  if (dot.instruction != DotInstruction::fma || type == DType::fp32) return;
  if (request.hardware.tensor.flops_per_clock[type] == 0) return;
  plan.warnings.push_back(fmt::format("Triton uses no {} tensor cores on the {}, and multiplies on the {} units",
                                      name(type), request.hardware.product, name(dot.math)));
}

}  // namespace tilecast
