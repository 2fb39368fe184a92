#pragma once

#include "ops/gemm/problem.hpp"
#include "ops/request.hpp"
#include "ops/space.hpp"

// Each implementation's lowering, and the schedules that a search tries for it.
namespace tilecast {

Lowered lower_cublas_gemm(const Request<GemmProblem>& request);
Lowered lower_scaled_cublas_gemm(const Request<GemmProblem>& request);
Lowered lower_cusparselt_gemm(const Request<GemmProblem>& request);
Lowered lower_cutlass_gemm(const Request<GemmProblem>& request);
Lowered lower_deepgemm(const Request<GemmProblem>& request);
Lowered lower_triton_gemm(const Request<GemmProblem>& request);
Lowered lower_naive_gemm(const Request<GemmProblem>& request);
Lowered lower_simt_gemm(const Request<GemmProblem>& request);
Lowered lower_wmma_gemm(const Request<GemmProblem>& request);
Lowered lower_mma_gemm(const Request<GemmProblem>& request);
Lowered lower_wgmma_gemm(const Request<GemmProblem>& request);

ScheduleSpace cublas_gemm_space(const Request<GemmProblem>& request);
ScheduleSpace scaled_cublas_gemm_space(const Request<GemmProblem>& request);
ScheduleSpace cusparselt_gemm_space(const Request<GemmProblem>& request);
ScheduleSpace cutlass_gemm_space(const Request<GemmProblem>& request);
ScheduleSpace deepgemm_space(const Request<GemmProblem>& request);
ScheduleSpace triton_gemm_space(const Request<GemmProblem>& request);
ScheduleSpace naive_gemm_space(const Request<GemmProblem>& request);
ScheduleSpace simt_gemm_space(const Request<GemmProblem>& request);
ScheduleSpace wmma_gemm_space(const Request<GemmProblem>& request);
ScheduleSpace mma_gemm_space(const Request<GemmProblem>& request);
ScheduleSpace wgmma_gemm_space(const Request<GemmProblem>& request);

}  // namespace tilecast
