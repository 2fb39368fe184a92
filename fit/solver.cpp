#include "fit/solver.hpp"

#include <ceres/cost_function.h>
#include <ceres/covariance.h>
#include <ceres/evaluation_callback.h>
#include <ceres/loss_function.h>
#include <ceres/problem.h>
#include <ceres/solver.h>

#include <cmath>
#include <stdexcept>

namespace tilecast {
namespace {

/// What holds at the values that Ceres is trying.
struct Point {
  std::vector<double> errors;
  std::vector<char> held;  ///< unknowns that press against a bound
};

class ResidualCost : public ceres::CostFunction {
 public:
  ResidualCost(const std::vector<Slope>& slopes, const Point& point, std::size_t index)
      : slopes_(slopes), point_(point), index_(index) {
    set_num_residuals(1);
    mutable_parameter_block_sizes()->assign(slopes.size(), 1);
  }

  bool Evaluate(const double* const* /*values*/, double* error, double** jacobians) const override {
    *error = point_.errors[index_];
    if (jacobians != nullptr) {
      for (const Slope& slope : slopes_) {
        if (double* entry = *jacobians++) *entry = point_.held[slope.unknown] != 0 ? 0 : slope.value;
      }
    }
    return std::isfinite(*error);
  }

 private:
  const std::vector<Slope>& slopes_;
  const Point& point_;
  std::size_t index_;
};

/// Finds all the errors at once. Ceres only clips a step at the bounds, which spoils it for the other unknowns, so one
/// that presses against its bound loses its slopes.
class Evaluation : public ceres::EvaluationCallback {
 public:
  Evaluation(const std::vector<Unknown>& unknowns, const std::vector<Residual>& residuals, const ResidualErrors& errors)
      : unknowns_(unknowns), residuals_(residuals), errors_(errors) {}

  void PrepareForEvaluation(bool with_slopes, bool moved) override {
    if (moved) point.errors = errors_(unknowns_);
    if (!with_slopes) return;
    std::vector<double> gradient(unknowns_.size());
    for (std::size_t index = 0; index < residuals_.size(); ++index) {
      const Residual& residual = residuals_[index];
      const double force = residual.weight * point.errors[index] / std::hypot(point.errors[index], residual.noise);
      for (const Slope& slope : residual.slopes) gradient[slope.unknown] += force * slope.value;
    }
    point.held.clear();
    for (std::size_t index = 0; index < unknowns_.size(); ++index) {
      const auto [value, least, most] = unknowns_[index];
      point.held.push_back(static_cast<char>(gradient[index] > 0 ? value <= least : value >= most));
    }
  }

  Point point;

 private:
  const std::vector<Unknown>& unknowns_;
  const std::vector<Residual>& residuals_;
  const ResidualErrors& errors_;
};

void add_residuals(const std::vector<Residual>& residuals, const Point& point, std::vector<Unknown>& unknowns,
                   ceres::Problem& problem) {
  for (std::size_t index = 0; index < residuals.size(); ++index) {
    const auto& [weight, noise, slopes] = residuals[index];
    std::vector<double*> blocks;
    blocks.reserve(slopes.size());
    for (const Slope& slope : slopes) blocks.push_back(&unknowns[slope.unknown].value);
    problem.AddResidualBlock(
        new ResidualCost(slopes, point, index),
        new ceres::ScaledLoss(new ceres::SoftLOneLoss(noise), weight / noise, ceres::TAKE_OWNERSHIP), blocks);
  }
}

/// Of the cost along an unknown, if every error were within its noise.
double mean_curvature(std::size_t unknowns, const std::vector<Residual>& residuals) {
  double sum = 1e-12;
  for (const Residual& residual : residuals) {
    for (const Slope& slope : residual.slopes) sum += residual.weight / residual.noise * slope.value * slope.value;
  }
  return sum / unknowns;
}

}  // namespace

Descent descend(std::vector<Unknown>& unknowns, const std::vector<Residual>& residuals, const ResidualErrors& errors,
                int most_steps) {
  Evaluation evaluation(unknowns, residuals, errors);
  ceres::Problem::Options setup;
  setup.evaluation_callback = &evaluation;
  ceres::Problem problem(setup);
  add_residuals(residuals, evaluation.point, unknowns, problem);
  for (Unknown& unknown : unknowns) {
    problem.SetParameterLowerBound(&unknown.value, 0, unknown.least);
    problem.SetParameterUpperBound(&unknown.value, 0, unknown.most);
  }

  ceres::Solver::Options options;
  options.max_num_iterations = most_steps;
  options.function_tolerance = 1e-4;
  options.linear_solver_type = ceres::SPARSE_NORMAL_CHOLESKY;
  options.dynamic_sparsity = true;  // otherwise Ceres lists every pair of slopes that share a residual
  options.max_num_line_search_step_size_iterations = 0;
  options.initial_trust_region_radius = 100;
  options.jacobi_scaling = false;
  options.min_lm_diagonal = mean_curvature(unknowns.size(), residuals) / 300;  // or an idle unknown would leap
  options.logging_type = ceres::SILENT;
  ceres::Solver::Summary summary;
  ceres::Solve(options, &problem, &summary);
  if (!summary.IsSolutionUsable()) throw std::runtime_error("the search failed: " + summary.message);
  return {summary.initial_cost, summary.final_cost};
}

std::vector<double> variances(std::size_t unknowns, const std::vector<Residual>& residuals) {
  const Point point{std::vector<double>(residuals.size()), std::vector<char>(unknowns)};
  std::vector<Unknown> values(unknowns);
  ceres::Problem problem;
  add_residuals(residuals, point, values, problem);

  std::vector<std::pair<const double*, const double*>> diagonal;
  diagonal.reserve(unknowns);
  for (const Unknown& unknown : values) diagonal.emplace_back(&unknown.value, &unknown.value);
  ceres::Covariance::Options options;
  options.algorithm_type = ceres::DENSE_SVD;
  options.apply_loss_function = false;
  options.min_reciprocal_condition_number = 1e-24;
  ceres::Covariance covariance(options);
  if (!covariance.Compute(diagonal, &problem)) throw std::runtime_error("the slopes give no covariance");
  std::vector<double> found(unknowns);
  for (std::size_t index = 0; index < unknowns; ++index)
    covariance.GetCovarianceBlock(&values[index].value, &values[index].value, &found[index]);
  return found;
}

}  // namespace tilecast
