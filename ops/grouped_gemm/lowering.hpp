#pragma once

#include <array>

#include "ops/gemm/lowering.hpp"
#include "ops/grouped_gemm/problem.hpp"
#include "ops/shared/triton_dot.hpp"

// A mixture-of-experts kernel, as serving engines have it. The rows have been sorted by expert and padded to whole
// tiles. A block looks up its expert and its rows, and is then a block of its library's plain matmul.
namespace tilecast {

// What a kernel's author would hand to the autotuner: short tiles for decoding, and tall ones for prefill.
inline constexpr auto grouped_candidates = std::to_array<TritonGemmConfig>({
    {16, 64, 256, 4, 4},
    {16, 128, 256, 4, 4},
    {16, 32, 256, 4, 4},
    {32, 128, 256, 3, 4},
    {64, 64, 256, 4, 4},
    {64, 128, 128, 4, 4},
    {64, 256, 128, 4, 4},
    {128, 128, 128, 3, 4},
    {128, 256, 128, 3, 8},
    {256, 128, 128, 4, 8},
    {256, 128, 128, 3, 8},
    {32, 64, 64, 2, 4},
});

/// Throws an InputError if there are fewer experts than a token goes to.
Count routed_rows(const GroupedGemmProblem& problem);

/// One GEMM that has all the experts' tiles of rows, each of them whole.
GemmProblem stacked_gemm(const GroupedGemmProblem& problem, int tile_m);

/// The plan of a kernel for that GEMM, with its rows gathered and each expert's own weights.
Lowered lower_grouped(const GroupedGemmProblem& problem, const GemmKernel& kernel, const Request<GemmProblem>& stacked);

}  // namespace tilecast
