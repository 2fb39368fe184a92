#pragma once

#include <optional>
#include <string_view>

#include "ops/gemm/geometry.hpp"
#include "ops/gemm/lowering.hpp"
#include "ops/request.hpp"
#include "ops/shared/own_kernels.hpp"

// Lowerings of the kernels in kernels/device. Whatever a request leaves open comes from the kernel's default schedule.
namespace tilecast {

GemmTiling pinned_over(GemmTiling tiling, const Schedule& pinned);

/// The `simt`, `wmma` or `mma` kernel with a legal schedule.
GemmKernel own_gemm_kernel(OwnGemm which, const GemmTiling& tiling, const Request<GemmProblem>& request);

Lowered lower_tiled(OwnGemm which, std::string_view impl, const Request<GemmProblem>& request);

/// Each option over its whole range. ops/gemm/geometry.hpp says which combinations are legal.
ScheduleSpace tiled_gemm_space(const GemmProblem& problem, Dimension depths);

}  // namespace tilecast
