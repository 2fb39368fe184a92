#pragma once

#include <optional>
#include <string_view>

#include "model/gemm/gemm.hpp"
#include "model/lowering/request.hpp"
#include "model/own/gemm_geometry.hpp"

// Lowerings of the kernels in kernels/device. Whatever a request leaves open comes from the kernel's default schedule.
namespace tilecast {

/// Refuses a GPU that the kernels do not build for, or what `objection` says of the problem or the schedule.
std::optional<Refusal> own_kernel_refusal(std::string_view impl, std::string_view objection, const Request& request);

GemmTiling pinned_over(GemmTiling tiling, const Schedule& pinned);

/// The `simt`, `wmma` or `mma` kernel with a legal schedule.
GemmKernel own_gemm_kernel(OwnGemm which, const GemmTiling& tiling, const Request& request);

Lowered lower_naive_gemm(const Request& request);
Lowered lower_simt_gemm(const Request& request);
Lowered lower_wmma_gemm(const Request& request);
Lowered lower_mma_gemm(const Request& request);
Lowered lower_unfused_attention(const Request& request);
Lowered lower_mma_attention(const Request& request);

}  // namespace tilecast
