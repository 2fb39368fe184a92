#include "fit/least_errors.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "analysis/parallel.hpp"
#include "fit/solver.hpp"

namespace tilecast {
namespace {

constexpr double steepest_slope = 0.05;  // an error that moves more in one small step has jumped, and has no slope
constexpr double free_share = 0.05;      // of a parameter's span, within which the pull fades
constexpr double worthwhile_gain = 1e-3;
constexpr double shaken_share = 0.5;  // of the parameters, at a restart
constexpr int steps_in_a_pass = 8;

std::vector<double> term_errors(const Objective& objective, const std::vector<std::size_t>& terms) {
  return on_all_cores(terms.size(), [&](std::size_t at) { return objective.error(terms[at]); });
}

double summed_sizes(const std::vector<double>& errors, double noise) {
  return std::accumulate(errors.begin(), errors.end(), 0.0,
                         [&](double sum, double error) { return sum + std::hypot(error, noise); });
}

/// The terms, with their slopes for a step of each parameter that can affect them.
std::vector<Residual> linearise(const std::vector<Parameter>& parameters, const Objective& objective,
                                const std::vector<double>& errors) {
  std::vector<Residual> residuals;
  residuals.reserve(objective.weights.size() + parameters.size());
  for (const double weight : objective.weights) residuals.push_back({weight, objective.noise});
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    const Parameter& parameter = parameters[index];
    const double direction = parameter.value + parameter.step > parameter.most ? -1 : 1;
    parameter.set(parameter.value + direction * parameter.step);
    const std::vector<double> moved = term_errors(objective, parameter.terms);
    parameter.set(parameter.value);
    for (std::size_t at = 0; at < moved.size(); ++at) {
      const std::size_t term = parameter.terms[at];
      const double slope = direction * (moved[at] - errors[term]);
      if (slope != 0 && std::abs(slope) <= steepest_slope) residuals[term].slopes.push_back({index, slope});
    }
  }
  for (Residual& residual : residuals) {
    if (residual.slopes.empty()) residual.slopes.emplace_back();
  }
  return residuals;
}

/// The solver counts in steps, and a value that it leaves on a bound stays exactly there.
void set_from(const std::vector<Unknown>& unknowns, std::vector<Parameter>& parameters) {
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    Parameter& parameter = parameters[index];
    const auto [steps, least, most] = unknowns[index];
    parameter.value = steps <= least ? parameter.least : steps >= most ? parameter.most : steps * parameter.step;
    parameter.set(parameter.value);
  }
}

/// The pull on a parameter is one more error, which grows with its distance from the typical value.
Descent one_pass(std::vector<Parameter>& parameters, const Objective& objective) {
  std::vector<Unknown> unknowns;
  unknowns.reserve(parameters.size());
  for (const Parameter& each : parameters)
    unknowns.push_back({each.value / each.step, each.least / each.step, each.most / each.step});
  const auto errors_at = [&](const std::vector<Unknown>& tried) {
    set_from(tried, parameters);
    std::vector<double> errors = on_all_cores(objective.weights.size(), objective.error);
    for (const Parameter& each : parameters) errors.push_back((each.value - each.typical) / each.span);
    return errors;
  };
  std::vector<Residual> residuals = linearise(parameters, objective, errors_at(unknowns));
  for (std::size_t index = 0; index < parameters.size(); ++index)
    residuals.push_back(
        {parameters[index].pull, free_share, {{index, parameters[index].step / parameters[index].span}}});
  const Descent descent = descend(unknowns, residuals, errors_at, steps_in_a_pass);
  set_from(unknowns, parameters);
  return descent;
}

}  // namespace

std::vector<double> on_all_cores(std::size_t count, const std::function<double(std::size_t)>& value) {
  std::vector<double> values(count);
  for_each_index(count, usable_cores(), [&](std::size_t index) { values[index] = value(index); });
  return values;
}

double minimise(std::vector<Parameter>& parameters, const Objective& objective, int most_passes) {
  if (parameters.empty() || objective.weights.empty()) return 0;
  Descent descent;
  for (int pass = 0; pass < most_passes; ++pass) {
    descent = one_pass(parameters, objective);
    if (descent.cost_after >= descent.cost_before * (1 - worthwhile_gain)) break;
  }
  return descent.cost_after;
}

// Least absolute errors are the likeliest fit under Laplace's distribution, whose information is that of a normal one
// with the mean absolute error as its deviation.
std::vector<double> standard_errors(const std::vector<Parameter>& parameters, const Objective& objective) {
  constexpr double faintest_slope = 1e-6;  // gives the slopes full rank
  const std::vector<double> errors = on_all_cores(objective.weights.size(), objective.error);
  const double deviation = summed_sizes(errors, objective.noise) / errors.size();
  std::vector<Residual> residuals = linearise(parameters, objective, errors);
  for (std::size_t index = 0; index < parameters.size(); ++index)
    residuals.push_back({1, 1, {{index, faintest_slope}}});
  std::vector<double> found = variances(parameters.size(), residuals);
  for (std::size_t index = 0; index < parameters.size(); ++index)
    found[index] = deviation * std::sqrt(found[index]) * parameters[index].step;
  return found;
}

void minimise_with_restarts(std::vector<Parameter>& parameters, const Objective& objective, int most_passes,
                            int restarts) {
  double best = minimise(parameters, objective, most_passes);
  std::mt19937 random(parameters.size());
  std::uniform_real_distribution shake(0.0, 1.0);
  for (; restarts > 0; --restarts) {
    std::vector<Parameter> shaken = parameters;
    for (Parameter& parameter : shaken) {
      if (shake(random) > shaken_share) continue;
      const double towards = shake(random) < 0.5 ? parameter.typical : parameter.value * (0.5 + shake(random));
      parameter.set(parameter.value = std::clamp(towards, parameter.least, parameter.most));
    }
    if (const double found = minimise(shaken, objective, most_passes); found < best) {
      best = found;
      parameters = shaken;
    }
    for (const Parameter& parameter : parameters) parameter.set(parameter.value);
  }
}

void minimise_by_steps(std::vector<Parameter>& parameters, const std::function<double(std::size_t)>& error) {
  constexpr int halvings = 5;
  const Objective objective{{}, error};
  const auto moves = [&](Parameter& parameter, double step) {
    const auto cost = [&] { return summed_sizes(term_errors(objective, parameter.terms), objective.noise); };
    const double before = cost();
    const double tried = std::clamp(parameter.value + step, parameter.least, parameter.most);
    parameter.set(tried);
    const bool gains = cost() < before;
    if (gains) parameter.value = tried;
    parameter.set(parameter.value);
    return gains;
  };
  for (int halved = 0; halved < halvings;) {
    bool any = false;
    for (Parameter& parameter : parameters) {
      const double step = std::ldexp(parameter.step, -halved);
      any = moves(parameter, step) || moves(parameter, -step) || any;
    }
    if (!any) ++halved;
  }
}

double four_digits(double value) { return std::stod(fmt::format("{:.4g}", value)); }

void scan(Parameter& parameter, const std::function<double(std::size_t)>& error) {
  const Objective objective{{}, error};
  const auto cost = [&] { return summed_sizes(term_errors(objective, parameter.terms), objective.noise); };
  double best = cost();
  for (int step = 0; parameter.least + step * parameter.step <= parameter.most; ++step) {
    const double value = parameter.least + step * parameter.step;
    parameter.set(value);
    const double tried = cost();
    if (tried >= best) continue;
    best = tried;
    parameter.value = value;
  }
  parameter.set(parameter.value);
}

}  // namespace tilecast
