#pragma once

#include <span>

// When a measurement has enough samples. kernels/torch_runner/stopping.py has the same rule.
namespace tilecast {

inline constexpr int batch_repeats = 7;
inline constexpr int most_repeats = 9 * batch_repeats;

double median(std::span<const double> values);

/// The median is known well enough, or a further batch has not changed the noise, or the samples take too long.
bool has_settled(std::span<const double> samples_us);

}  // namespace tilecast
