#include "validate/calibration/points.hpp"

#include <algorithm>
#include <numeric>

#include "ops/options/records.hpp"
#include "validate/stored_case.hpp"

namespace tilecast {
namespace {

double number(const Record& point, std::string_view field) {
  if (const auto value = number_in(point, field)) return *value;
  throw Inconclusive("a point has no " + std::string(field));
}

}  // namespace

double median_of(std::vector<double> values) {
  if (values.empty()) throw Inconclusive("points are missing");
  std::ranges::sort(values);
  return std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
}

PointSet::PointSet(const RawMeasurements& raw, std::string_view benchmark) {
  const auto found = raw.points.find(benchmark);
  if (found == raw.points.end()) throw Inconclusive("the benchmark " + std::string(benchmark) + " gave no result");
  for (const Record& point : found->second) points_.push_back(&point);
}

PointSet PointSet::where(std::string_view field, std::string_view text) const {
  PointSet kept = *this;
  std::erase_if(kept.points_, [&](const Record* point) { return cell_text((*point)[field]) != text; });
  return kept;
}

PointSet PointSet::between(std::string_view field, double low, double high) const {
  PointSet kept = *this;
  std::erase_if(kept.points_, [&](const Record* point) {
    const double value = number(*point, field);
    return value < low || value > high;
  });
  return kept;
}

PointSet PointSet::top(std::string_view field, double share) const { return between(field, share * largest(field)); }

PointSet PointSet::bottom(std::string_view field) const { return where(field, std::ranges::min(values(field))); }

std::vector<PointSet> PointSet::each() const {
  std::vector<PointSet> sets;
  sets.reserve(points_.size());
  for (const Record* point : points_) sets.push_back(PointSet({point}));
  return sets;
}

const Record& PointSet::first() const {
  if (empty()) throw Inconclusive("points are missing");
  return *points_.front();
}

bool PointSet::has(std::string_view field) const { return number_in(first(), field).has_value(); }

std::string PointSet::text(std::string_view field) const { return cell_text(first()[field]); }

std::vector<double> PointSet::values(std::string_view field) const {
  std::vector<double> found{number(first(), field)};
  for (const Record* point : std::span(points_).subspan(1)) found.push_back(number(*point, field));
  return found;
}

double PointSet::median(std::string_view field) const { return median_of(values(field)); }

double PointSet::largest(std::string_view field) const { return std::ranges::max(values(field)); }

PointSet::Line PointSet::line(std::string_view x_field, std::string_view y_field) const {
  const std::vector<double> xs = values(x_field);
  const std::vector<double> ys = values(y_field);
  const double mean_x = std::reduce(xs.begin(), xs.end()) / xs.size();
  const double mean_y = std::reduce(ys.begin(), ys.end()) / ys.size();
  double variance = 0;
  double covariance = 0;
  for (std::size_t i = 0; i < xs.size(); ++i) {
    variance += (xs[i] - mean_x) * (xs[i] - mean_x);
    covariance += (xs[i] - mean_x) * (ys[i] - mean_y);
  }
  if (variance == 0) throw Inconclusive("one " + std::string(x_field) + " gives no slope");
  return {mean_y - (covariance / variance * mean_x), covariance / variance};
}

}  // namespace tilecast
