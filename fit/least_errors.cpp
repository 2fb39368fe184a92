#include "fit/least_errors.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "analysis/parallel.hpp"

namespace tilecast {
namespace {

using Vector = std::vector<double>;
using Matrix = std::vector<Vector>;

constexpr double noise = 0.01;  // errors below this count by their square, as they are within a measurement's spread
constexpr double steepest_slope = 0.05;  // an error that moves more in one small step has jumped, and has no slope
constexpr double free_range = 0.05;      // the same for a parameter's distance from its typical value
constexpr double worthwhile_gain = 3e-4;
constexpr double shaken_share = 0.5;  // of the parameters, at a restart
constexpr int most_attempts = 8;

Vector term_errors(const Objective& objective, const std::vector<std::size_t>& terms) {
  Vector errors(terms.size());
  for_each_index(terms.size(), usable_cores(),
                 [&](std::size_t index) { errors[index] = objective.error(terms[index]); });
  return errors;
}

double loss(const Vector& errors, const Vector& weights) {
  return std::inner_product(errors.begin(), errors.end(), weights.begin(), 0.0, std::plus{},
                            [](double error, double weight) { return weight * std::hypot(error, noise); });
}

/// The pull on a parameter is one more error, which grows with its distance from the typical value.
double pull_error(const Parameter& parameter, double value) {
  return (value - parameter.typical) / (parameter.most - parameter.least);
}

double pull_loss(const std::vector<Parameter>& parameters, const Vector& values) {
  double sum = 0;
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    sum += parameters[index].pull * std::hypot(pull_error(parameters[index], values[index]), free_range);
  }
  return sum;
}

/// Solves a positive definite system by elimination.
Vector solve(Matrix matrix, Vector right) {
  for (std::size_t pivot = 0; pivot < right.size(); ++pivot) {
    for (std::size_t row = 0; row < right.size(); ++row) {
      const double factor = matrix[row][pivot] / matrix[pivot][pivot];
      if (row == pivot || factor == 0) continue;
      for (std::size_t column = pivot; column < right.size(); ++column)
        matrix[row][column] -= factor * matrix[pivot][column];
      right[row] -= factor * right[pivot];
    }
  }
  for (std::size_t row = 0; row < right.size(); ++row) right[row] /= matrix[row][row];
  return right;
}

struct NormalEquations {
  Matrix curvature;
  Vector descent;
};

/// In units of each parameter's step. A parameter that presses against a bound is held there.
NormalEquations linearise(const std::vector<Parameter>& parameters, const Objective& objective, const Vector& errors) {
  std::vector<std::vector<std::pair<std::size_t, double>>> slopes(errors.size());
  NormalEquations equations{Matrix(parameters.size(), Vector(parameters.size())), Vector(parameters.size())};
  const auto reweighted = [&](std::size_t term) { return objective.weights[term] / std::hypot(errors[term], noise); };
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    const Parameter& parameter = parameters[index];
    const double direction = parameter.value + parameter.step > parameter.most ? -1 : 1;
    parameter.set(parameter.value + direction * parameter.step);
    Vector moved = term_errors(objective, parameter.terms);
    parameter.set(parameter.value);
    const double strayed = pull_error(parameter, parameter.value);
    const double pull = parameter.pull / std::hypot(strayed, free_range);
    const double pull_slope = parameter.step / (parameter.most - parameter.least);
    equations.curvature[index][index] = pull * pull_slope * pull_slope;
    double descent = -pull * pull_slope * strayed;
    for (std::size_t at = 0; at < moved.size(); ++at) {
      const std::size_t term = parameter.terms[at];
      moved[at] = direction * (moved[at] - errors[term]);
      if (std::abs(moved[at]) > steepest_slope) moved[at] = 0;
      descent -= reweighted(term) * moved[at] * errors[term];
    }
    if (descent < 0 ? parameter.value <= parameter.least : parameter.value >= parameter.most) continue;
    equations.descent[index] = descent;
    for (std::size_t at = 0; at < moved.size(); ++at) {
      if (moved[at] != 0) slopes[parameter.terms[at]].emplace_back(index, moved[at]);
    }
  }
  for (std::size_t term = 0; term < slopes.size(); ++term) {
    const double weight = reweighted(term);
    for (const auto& [row, first] : slopes[term]) {
      for (const auto& [column, second] : slopes[term]) equations.curvature[row][column] += weight * first * second;
    }
  }
  return equations;
}

}  // namespace

double minimise(std::vector<Parameter>& parameters, const Objective& objective, int most_iterations) {
  if (parameters.empty() || objective.weights.empty()) return 0;
  std::vector<std::size_t> all(objective.weights.size());
  std::iota(all.begin(), all.end(), 0);
  Vector errors = term_errors(objective, all);
  Vector start(parameters.size());
  std::ranges::transform(parameters, start.begin(), &Parameter::value);
  double best = loss(errors, objective.weights) + pull_loss(parameters, start);
  double damping = 1e-2;
  int idle_iterations = 0;
  for (int iteration = 0; iteration < most_iterations && idle_iterations < 2; ++iteration) {
    const NormalEquations equations = linearise(parameters, objective, errors);
    double mean_curvature = 1e-12;
    for (std::size_t index = 0; index < parameters.size(); ++index)
      mean_curvature += equations.curvature[index][index] / parameters.size();

    const double before = best;
    for (int attempt = 0; attempt < most_attempts && best == before; ++attempt) {
      Matrix damped = equations.curvature;
      for (std::size_t index = 0; index < parameters.size(); ++index) {
        damped[index][index] += damping * (damped[index][index] + mean_curvature / 100);
      }
      Vector values = solve(damped, equations.descent);
      for (std::size_t index = 0; index < parameters.size(); ++index) {
        const Parameter& parameter = parameters[index];
        parameter.set(values[index] = std::clamp(parameter.value + values[index] * parameter.step, parameter.least,
                                                 parameter.most));
      }
      Vector tried = term_errors(objective, all);
      const double tried_loss = loss(tried, objective.weights) + pull_loss(parameters, values);
      damping *= tried_loss < best ? 0.25 : 5;
      if (tried_loss >= best) continue;
      best = tried_loss;
      errors = std::move(tried);
      for (std::size_t index = 0; index < parameters.size(); ++index) parameters[index].value = values[index];
    }
    for (const Parameter& parameter : parameters) parameter.set(parameter.value);
    if (best == before) break;
    idle_iterations = best > before * (1 - worthwhile_gain) ? idle_iterations + 1 : 0;
  }
  return best;
}

void minimise_with_restarts(std::vector<Parameter>& parameters, const Objective& objective, int most_iterations,
                            int restarts) {
  double best = minimise(parameters, objective, most_iterations);
  std::mt19937 random(parameters.size());
  std::uniform_real_distribution shake(0.0, 1.0);
  for (; restarts > 0; --restarts) {
    std::vector<Parameter> shaken = parameters;
    for (Parameter& parameter : shaken) {
      if (shake(random) > shaken_share) continue;
      const double towards = shake(random) < 0.5 ? parameter.typical : parameter.value * (0.5 + shake(random));
      parameter.set(parameter.value = std::clamp(towards, parameter.least, parameter.most));
    }
    if (const double found = minimise(shaken, objective, most_iterations); found < best) {
      best = found;
      parameters = shaken;
    }
    for (const Parameter& parameter : parameters) parameter.set(parameter.value);
  }
}

double four_digits(double value) { return std::stod(fmt::format("{:.4g}", value)); }

void scan(Parameter& parameter, const std::function<double(std::size_t)>& error) {
  const Objective objective{Vector(parameter.terms.size(), 1.0), error};
  double best = loss(term_errors(objective, parameter.terms), objective.weights);
  for (int step = 0; parameter.least + step * parameter.step <= parameter.most; ++step) {
    const double value = parameter.least + step * parameter.step;
    parameter.set(value);
    const double tried = loss(term_errors(objective, parameter.terms), objective.weights);
    if (tried >= best) continue;
    best = tried;
    parameter.value = value;
  }
  parameter.set(parameter.value);
}

}  // namespace tilecast
