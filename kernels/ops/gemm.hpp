#pragma once

#include "kernels/device/gemm_arguments.cuh"
#include "kernels/ops/workload.hpp"
#include "model/own/gemm_geometry.hpp"

namespace tilecast {

/// The schedule of a case, with `fallback` for whatever it leaves out.
GemmTiling read_gemm_tiling(const CaseFields& fields, const GemmTiling& fallback);

/// For densely stored matrices, and with no pointers yet.
GemmArguments gemm_arguments(const Problem& problem, const GemmTiling& tiling);

/// With split-K it writes partial sums. `c_pitch` is the length of a stored row of C.
Program gemm_program(OwnGemm kernel, const Problem& problem, const GemmTiling& tiling, Count c_pitch);

/// The main launch of one of our GEMMs.
Call gemm_call(Gpu& gpu, OwnGemm kernel, const Problem& problem, const GemmTiling& tiling,
               const GemmArguments& arguments);

/// Random operands and a poisoned C, with the check that belongs to them.
struct GemmData {
  GemmArguments arguments;
  std::function<double()> verify;
};
GemmData make_gemm_data(Testbed& testbed, const Problem& problem, const GemmTiling& tiling = {});
Program gemm_reference_program();

}  // namespace tilecast
