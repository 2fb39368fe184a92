#pragma once

#include <string_view>
#include <vector>

#include "ops/gemm/lowering.hpp"

// cuBLAS is modelled as the kernel that its heuristic picks for the GPU, the type and the alignment. CUTLASS stands for
// kernels of the same kind for the types that cuBLAS lacks.
namespace tilecast {

inline constexpr int most_stages = 16;               ///< of a specialised kernel
inline constexpr std::size_t short_list_length = 8;  ///< of the kernels that an autotuner times

/// The persistent, warp-specialised kernels of Hopper and later, as many as the heuristic ranks first.
std::vector<GemmKernel> specialised_cublas_kernels(const Request<GemmProblem>& request,
                                                   std::size_t most = short_list_length);

/// The same of the older kernels, in which all warps copy and multiply.
std::vector<GemmKernel> multistage_cublas_kernels(const Request<GemmProblem>& request, MatrixPath path,
                                                  int alignment_bytes, std::size_t most = short_list_length);

/// As `lower_gemm`, with cuBLAS's own ways at the edges and of adding up splits.
Lowered lower_cublas_kernel(const GemmKernel& kernel, const Request<GemmProblem>& request);

/// The plan of the fastest of these kernels.
Lowered fastest_of(const std::vector<GemmKernel>& kernels, const Request<GemmProblem>& request,
                   const GemmPricing& pricing = lower_gemm);

/// The plan of the heuristic's pick or, if that does not fit, of the fastest that does. Warnings name the library.
Lowered lower_from_candidates(std::string_view library, MatrixPath path, const Request<GemmProblem>& request,
                              const GemmPricing& pricing = lower_gemm);

/// Kernels of the same kind as the library's usual one.
ScheduleSpace space_around(const Lowered& usual, const Request<GemmProblem>& request);

}  // namespace tilecast
