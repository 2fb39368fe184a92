#include "kernels/core/accuracy.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <sstream>
#include <stdexcept>

namespace tilecast {
namespace {

/// Several times the error of rounding once, because split sums and softmax weights are rounded on the way.
double rounding_allowance(DType type) {
  switch (type) {
    case DType::fp64:
      return 1e-13;
    case DType::fp32:
      return 1e-5;
    case DType::tf32:  // operands may be truncated rather than rounded
    case DType::fp16:
      return 2e-3;
    case DType::int32:
      return 0;
    default:
      return 1e-2;
  }
}

}  // namespace

double judge_samples(std::span<const OutputSample> samples, const Tolerance& tolerance) {
  assert(!samples.empty() && tolerance.typical > 0);
  double error_squares = 0;
  double squares = 0;
  for (const auto& [found, expected] : samples) {
    error_squares += (found - expected) * (found - expected);
    squares += expected * expected;
  }
  const double size = std::max(std::sqrt(squares / samples.size()), tolerance.typical);
  const double relative = std::sqrt(error_squares / samples.size()) / size;

  constexpr double outlier = 8;  // one bad element must not hide among thousands of good ones
  const auto wrong = std::ranges::find_if(samples, [&](const OutputSample& sample) {
    const double allowed = outlier * tolerance.relative * std::max(size, std::abs(sample.expected));
    return !(std::abs(sample.found - sample.expected) <= allowed);
  });
  if (relative <= tolerance.relative && wrong == samples.end()) return relative;

  std::ostringstream message;
  message << "wrong result: relative error " << relative << " where " << tolerance.relative << " is allowed";
  if (wrong != samples.end()) message << "; one output is " << wrong->found << " instead of " << wrong->expected;
  throw std::runtime_error(message.str());
}

Tolerance gemm_tolerance(DType type, DType out_type, Count k) {
  const auto steps = static_cast<double>(k);
  double relative = rounding_allowance(out_type);
  if (type == DType::tf32 || type == DType::fp8) relative = std::max(relative, rounding_allowance(type));
  if (type == DType::fp32 || type == DType::fp64) {
    relative *= std::max(1.0, std::sqrt(steps / 8192));  // rounding errors add up like a random walk
  } else if (out_type != DType::int32) {
    relative += steps * 0x1p-25;  // tensor cores truncate their sums, so these errors all lean one way
  }
  return {relative, std::sqrt(steps)};
}

Tolerance rounding_tolerance(DType type, Count roundings, double typical) {
  return {rounding_allowance(type) * std::sqrt(static_cast<double>(roundings)), typical};
}

Tolerance attention_tolerance(DType type, Count keys) {
  constexpr double e4m3_weights = 5e-2;  // rounding to three bits of mantissa errs by 2.7% on average
  return {(type == DType::fp8 ? e4m3_weights : rounding_allowance(type)) + keys * 0x1p-25,
          1 / std::sqrt(static_cast<double>(keys))};
}

}  // namespace tilecast
