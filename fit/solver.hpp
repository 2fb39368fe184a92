#pragma once

#include <cstddef>
#include <functional>
#include <vector>

// All that the fitter asks of Ceres.
namespace tilecast {

/// In units in which a change of 1 is a modest one.
struct Unknown {
  double value = 0;
  double least = 0;
  double most = 0;
};

struct Slope {
  std::size_t unknown = 0;
  double value = 0;
};

/// An error that costs `weight * (hypot(error, noise) - noise)`: its size, but its square while it is within the noise.
struct Residual {
  double weight = 1;
  double noise = 0;
  std::vector<Slope> slopes;  ///< at least one
};

/// The error of each residual at these values.
using ResidualErrors = std::function<std::vector<double>(const std::vector<Unknown>&)>;

struct Descent {
  double cost_before = 0;
  double cost_after = 0;
};

/// Takes Levenberg-Marquardt steps within the bounds. Each is judged by the true errors, but all follow the slopes that
/// are given, since those take far longer to find. Every unknown needs a slope in some residual.
Descent descend(std::vector<Unknown>& unknowns, const std::vector<Residual>& residuals, const ResidualErrors& errors,
                int most_steps);

/// The diagonal of the unknowns' covariance, if each residual has a variance of 1. The slopes must have full rank.
std::vector<double> variances(std::size_t unknowns, const std::vector<Residual>& residuals);

}  // namespace tilecast
