#pragma once

#include <cstddef>
#include <functional>
#include <vector>

namespace tilecast {

struct Parameter {
  double value = 0;
  double least = 0;
  double most = 0;
  double typical = 0;
  double pull = 0;  ///< the cost of straying from `typical` by the whole range, as a sum of weighted errors
  double step = 0;  ///< for finite differences, and the scale of a modest change
  std::function<void(double)> set;
  std::vector<std::size_t> terms;  ///< those that it can affect
};

struct Objective {
  std::vector<double> weights;               ///< of each term
  std::function<double(std::size_t)> error;  ///< of a term, with the parameters as last set; called from many threads
};

/// Moves the parameters, within their bounds, to a local minimum of the weighted sum of absolute errors, by
/// Levenberg-Marquardt steps on reweighted squares. Returns that sum.
double minimise(std::vector<Parameter>& parameters, const Objective& objective, int most_iterations);

/// The same, and again from `restarts` shaken copies of the best so far, to get out of a poor minimum.
void minimise_with_restarts(std::vector<Parameter>& parameters, const Objective& objective, int most_iterations,
                            int restarts);

/// A fitted value as it is written to a file.
double four_digits(double value);

/// Tries a parameter at each step of its range, and leaves it where the sum of its terms' absolute errors is least.
void scan(Parameter& parameter, const std::function<double(std::size_t)>& error);

}  // namespace tilecast
