#pragma once

#include <optional>
#include <string_view>

#include "ops/gemm/frame.hpp"
#include "ops/gemm/geometry.hpp"
#include "ops/gemm/lowering.hpp"
#include "ops/request.hpp"
#include "ops/shared/own_kernels.hpp"

// Lowerings of the kernels in kernels/device. Whatever a request leaves open comes from the kernel's default schedule.
namespace tilecast {

GemmTiling pinned_over(GemmTiling tiling, const Schedule& pinned);

GemmFrame frame_of(const GemmProblem& problem, const GemmTiling& tiling);

/// Gives a launch its block, and one role of all its warps.
void set_block(const GemmGeometry& block, Launch& launch);

/// By each thread.
double copies_in_a_step(const GemmFrame& frame, const GemmGeometry& block);

/// Begins the loop of that role: it waits for a stage, and then copies a later one while it does `work`.
void add_stage_loads(std::vector<Access> operands, int stages, const GemmGeometry& block, double copies, Work work,
                     const CompiledCode& code, Launch& launch);

/// The plan of a kernel with a legal schedule.
using OwnGemmPlan = Plan (*)(const GemmProblem&, const GemmTiling&, const InstructionCounts&);

Lowered lower_own_gemm(OwnGemm which, std::string_view impl, OwnGemmPlan plan_of, const Request<GemmProblem>& request);

/// Each option over its whole range. ops/gemm/geometry.hpp says which combinations are legal.
ScheduleSpace tiled_gemm_space(const GemmProblem& problem, Dimension depths);

}  // namespace tilecast
