#include "validate/suites/families.hpp"
#include "validate/suites/shapes.hpp"

namespace tilecast {
namespace {

template <DType Type>
Problem gemm_of(Random& random) {
  return typed_gemm(random, Type);
}

Problem sparse_gemm(Random& random) {
  const Count unit = random.pick({16, 128, 128});
  return {.dtype = random.pick({DType::bf16, DType::bf16, DType::fp16}),
          .m = random.scale_free(512, 12288, unit),
          .n = random.scale_free(128, 12288, unit),
          .k = random.scale_free(512, 16384, unit),
          .sparse = true};
}

std::vector<ShapeDraw> simple_gemm_draws(int sustained_cases) {
  return {{"random", 4, 70, aligned_gemm},          {"unaligned", 1, 15, unaligned_gemm},
          {"batched", 1, 8, batched_gemm},          {"tiny", 1, 6, tiny_gemm},
          {"warm", 0, 6, aligned_gemm, warm_cache}, {"sustained", 0, sustained_cases, aligned_gemm, sustained_load}};
}

Extent plain_extent(const Problem& problem) {
  return {2.0 * problem.batch * problem.m * problem.n * problem.k,
          1.0 * problem.batch * (problem.m * problem.k + problem.k * problem.n + problem.m * problem.n)};
}

}  // namespace

Extent gemm_extent(const Problem& problem) {
  Extent extent = plain_extent(problem);
  extent.work *= problem.dtype == DType::fp32 ? 20 : problem.dtype == DType::tf32 ? 2 : 1;
  if ((problem.n | problem.k) % 8 != 0) extent.work *= 4;
  return extent;
}

std::vector<SuiteFamily> gemm_families() {
  using enum Kernel;
  return {
      {gemm,
       "cublas",
       no_schedule,
       gemm_extent,
       3e12,
       {{"llm_prefill", 3, 25, llm_prefill},
        {"llm_decode", 3, 25, llm_decode},
        {"random", 6, 50, aligned_gemm},
        {"batched", 2, 15, batched_gemm},
        {"square", 1, 10, square_gemm},
        {"unaligned", 2, 20, unaligned_gemm},
        {"fp8", 1, 8, gemm_of<DType::fp8>},
        {"int8", 1, 8, gemm_of<DType::int8>},
        {"tf32", 1, 8, gemm_of<DType::tf32>},
        {"fp32", 1, 8, gemm_of<DType::fp32>},
        {"warm", 2, 20, aligned_gemm, warm_cache},
        {"sustained", 1, 10, llm_prefill, sustained_load}},
       std::nullopt,
       [](const Hardware&) { return true; }},
      {gemm,
       "triton",
       triton_gemm_schedule,
       gemm_extent,
       3e11,
       {{"tiles", 3, 36, tiled_gemm}, {"warm", 0, 4, tiled_gemm, warm_cache}}},
      {gemm, "cusparselt", no_schedule, gemm_extent, 1e12, {{"random", 2, 30, sparse_gemm}}},
      {gemm, "naive", naive_schedule, plain_extent, 4e9, simple_gemm_draws(0), DType::fp32},
      {gemm, "simt", simt_schedule, plain_extent, 8e10, simple_gemm_draws(1), DType::fp32},
      {gemm, "wmma", wmma_schedule, gemm_extent, 5e11, simple_gemm_draws(1)},
      {gemm,
       "mma",
       mma_gemm_schedule,
       gemm_extent,
       1e12,
       {{"random", 4, 50, aligned_gemm},
        {"llm_prefill", 1, 10, llm_prefill},
        {"llm_decode", 2, 15, llm_decode},
        {"unaligned", 1, 12, unaligned_gemm},
        {"batched", 1, 8, batched_gemm},
        {"tiny", 1, 5, tiny_gemm},
        {"tf32", 1, 10, gemm_of<DType::tf32>},
        {"int8", 1, 10, gemm_of<DType::int8>},
        {"warm", 1, 10, aligned_gemm, warm_cache},
        {"sustained", 0, 3, llm_prefill, sustained_load}}},
      {gemm,
       "wgmma",
       wgmma_gemm_schedule,
       gemm_extent,
       1e12,
       {{"random", 4, 55, aligned_gemm},
        {"llm_prefill", 2, 20, llm_prefill},
        {"llm_decode", 1, 10, llm_decode},
        {"batched", 1, 10, batched_gemm},
        {"fp8", 2, 20, gemm_of<DType::fp8>},
        {"warm", 1, 10, aligned_gemm, warm_cache},
        {"sustained", 0, 1, llm_prefill, sustained_load}},
       std::nullopt,
       is_hopper},
  };
}

}  // namespace tilecast
