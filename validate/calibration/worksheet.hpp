#pragma once

#include <string>
#include <string_view>

#include "validate/calibration/calibration.hpp"
#include "validate/calibration/points.hpp"

namespace tilecast {

/// A calibration in the making. Each step reads points, and sees the spec as the steps before it left it.
class Worksheet {
 public:
  Worksheet(const RawMeasurements& raw, const Spec& start) : raw_(&raw), start_(&start), spec_(start) {}

  const RawMeasurements& raw() const { return *raw_; }
  PointSet points(std::string_view benchmark) const { return {*raw_, benchmark}; }
  const Hardware& start() const { return start_->hardware; }
  const Hardware& hardware() const { return spec_.hardware; }
  double number(std::string_view key) const { return std::get<double>(spec_[key].value); }
  double start_number(std::string_view key) const { return std::get<double>((*start_)[key].value); }

  /// Where the values set from now on come from. The time tells them apart from those of any other run.
  void credit(Origin::Kind kind, std::string_view source);

  /// Changes keys together. Throws Inconclusive if the spec does not take the values.
  void set(const std::vector<std::pair<std::string, SpecValue>>& values);
  void set(const std::string& key, double value) { set({{key, four_digits(value)}}); }

  /// Throws Inconclusive unless the figure is finite and not negative.
  void show(Finding finding);
  void show(std::string name, std::string unit, double measured, std::optional<double> datasheet = {});

  /// Shows a figure, and stores it under `key` as a multiple of `scale`.
  void store(const std::string& key, const Figure& figure, double scale = 1);

  /// Shows a rate, and stores it under `key` as a fraction of `peak_key`. A peak that the rate clearly beats is raised.
  void store_achieved(const std::string& key, const std::string& peak_key, Figure figure);

  const Calibration& result() const { return result_; }

  static double four_digits(double value);

 private:
  const RawMeasurements* raw_;
  const Spec* start_;
  Spec spec_;
  Origin origin_;
  Calibration result_;
};

}  // namespace tilecast
