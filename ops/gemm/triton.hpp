#pragma once

#include <functional>
#include <span>

#include "ops/gemm/lowering.hpp"
#include "ops/shared/triton_dot.hpp"

// A Triton matmul, for the GEMM and for kernels that run its loop on operands of their own.
namespace tilecast {

Lowered lower_triton_matmul(const Request<GemmProblem>& request, const TritonGemmConfig& config,
                            const GemmPricing& pricing);

/// The fastest of the candidates, each with what the request pins.
Lowered fastest_triton_matmul(const Context& request, DType type, std::span<const TritonGemmConfig> candidates,
                              const std::function<Lowered(const TritonGemmConfig&)>& lower_with);

}  // namespace tilecast
