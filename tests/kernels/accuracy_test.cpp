#include "kernels/core/accuracy.hpp"

#include <cmath>
#include <vector>

#include "tests/support/catch.hpp"

namespace tilecast {
namespace {

constexpr Tolerance percent{.relative = 0.01, .typical = 1};

std::vector<OutputSample> off_by(double factor) { return std::vector<OutputSample>(4096, {10 * factor, 10}); }

TEST_CASE("the error is the norm of the difference over the norm of the reference") {
  CHECK(judge_samples(off_by(1.005), percent) == Approx(0.005));
  CHECK_THROWS_WITH(judge_samples(off_by(1.02), percent), Catch::Matchers::StartsWith("wrong result"));
}

TEST_CASE("one bad output fails among thousands of good ones") {
  std::vector<OutputSample> samples = off_by(1);
  samples[77].found = GENERATE(12.0, std::nan(""), HUGE_VAL);
  CHECK_THROWS_WITH(judge_samples(samples, percent), mentions("instead of 10"));
}

TEST_CASE("a sum that happens to cancel is judged against the size of its terms") {
  const std::vector<OutputSample> samples{{0.002, 0.001}};
  CHECK(judge_samples(samples, percent) == Approx(0.001));
}

TEST_CASE("integer products must be exact") {
  const Tolerance tolerance = gemm_tolerance(DType::int8, DType::int32, 4096);
  CHECK(judge_samples(off_by(1), tolerance) == 0);
  CHECK_THROWS(judge_samples(std::vector<OutputSample>{{1000001, 1000000}}, tolerance));
}

TEST_CASE("every GEMM tolerance notices one missing product in 4,096") {
  const DType type = GENERATE(DType::fp64, DType::fp32, DType::tf32, DType::fp16, DType::bf16, DType::fp8);
  CHECK(gemm_tolerance(type, facts(type).product, 4096).relative < 1 / std::sqrt(4096.0));
}

TEST_CASE("tf32 arithmetic does not pass for fp32") {
  CHECK(gemm_tolerance(DType::fp32, DType::fp32, 65536).relative < 0x1p-13);
}

TEST_CASE("the attention tolerance notices one missing key in 4,096") {
  CHECK(attention_tolerance(DType::bf16, 4096).relative < 1 / std::sqrt(4096.0));
}

}  // namespace
}  // namespace tilecast
