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
  double pull = 0;  ///< the cost of straying from `typical` by `span`, as a sum of weighted errors
  double step = 0;  ///< for finite differences, and the scale of a modest change
  std::function<void(double)> set;
  std::vector<std::size_t> terms;  ///< those that it can affect
  double span = most - least;      ///< of the values that are plausible

  bool is_on_a_bound() const { return value <= least || value >= most; }
};

struct Objective {
  std::vector<double> weights;               ///< of each term
  std::function<double(std::size_t)> error;  ///< of a term, with the parameters as last set; called from many threads
  double noise = 0.01;                       ///< errors below this count by their square
};

/// The value for each index below `count`, found on all cores.
std::vector<double> on_all_cores(std::size_t count, const std::function<double(std::size_t)>& value);

/// Moves the parameters, within their bounds, to a local minimum of the weighted sum of absolute errors, and returns
/// that sum. Each pass finds the slopes anew, and follows them for some steps.
double minimise(std::vector<Parameter>& parameters, const Objective& objective, int most_passes);

/// The same, and again from `restarts` shaken copies of the best so far, to get out of a poor minimum.
void minimise_with_restarts(std::vector<Parameter>& parameters, const Objective& objective, int most_passes,
                            int restarts);

/// Of each parameter at a minimum, from the terms alone and not from the pull, if their errors are independent. It is
/// thousands of steps for one that no term depends on, or that others can stand in for.
std::vector<double> standard_errors(const std::vector<Parameter>& parameters, const Objective& objective);

/// A fitted value as it is written to a file.
/// For errors that jump, and so have no slopes: moves one parameter at a time, by ever smaller steps.
void minimise_by_steps(std::vector<Parameter>& parameters, const std::function<double(std::size_t)>& error);

double four_digits(double value);

/// Tries a parameter at each step of its range, and leaves it where the sum of its terms' absolute errors is least.
void scan(Parameter& parameter, const std::function<double(std::size_t)>& error);

}  // namespace tilecast
