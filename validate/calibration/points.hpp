#pragma once

#include <limits>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "validate/calibration/raw.hpp"

namespace tilecast {

/// The points do not show a figure: some are missing, or their values make no sense.
class Inconclusive : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Throws Inconclusive if there are no values.
double median_of(std::vector<double> values);

/// Some of one benchmark's points. Whatever needs a point or a field that is not there throws Inconclusive.
class PointSet {
 public:
  PointSet(const RawMeasurements& raw, std::string_view benchmark);

  PointSet where(std::string_view field, std::string_view text) const;
  PointSet where(std::string_view field, double value) const { return between(field, value, value); }
  PointSet between(std::string_view field, double low, double high = std::numeric_limits<double>::infinity()) const;

  /// The points whose field is at least `share` of its largest value.
  PointSet top(std::string_view field, double share = 1) const;

  /// The points whose field has its smallest value.
  PointSet bottom(std::string_view field) const;

  /// Each point as a set of its own.
  std::vector<PointSet> each() const;

  bool empty() const { return points_.empty(); }
  bool has(std::string_view field) const;
  std::string text(std::string_view field) const;
  std::vector<double> values(std::string_view field) const;
  double median(std::string_view field) const;
  double largest(std::string_view field) const;

  struct Line {
    double intercept = 0;
    double slope = 0;
  };
  /// By least squares.
  Line line(std::string_view x_field, std::string_view y_field) const;

 private:
  explicit PointSet(std::vector<const Record*> points) : points_(std::move(points)) {}
  const Record& first() const;

  std::vector<const Record*> points_;
};

}  // namespace tilecast
