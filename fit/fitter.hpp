#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "fit/least_errors.hpp"
#include "fit/samples.hpp"
#include "model/hardware/spec.hpp"
#include "ops/fitted/tuning.hpp"
#include "ops/prediction.hpp"

namespace tilecast {

/// The mean error of the simulator's times for one family, in percent.
struct FitErrors {
  std::string family;
  int fitted_rows = 0;
  double fitted_error = 0;
  int held_out_rows = 0;
  double held_out_error = 0;
};

/// Fits constants to one GPU's samples, and never to those that are held out.
class Fitter {
 public:
  /// `families` may change. So may the keys in `spec_keys`.
  Fitter(std::vector<Sample> samples, Hardware hardware, FittedConstants constants, std::vector<std::string> families,
         std::vector<std::string> spec_keys);

  /// Register estimates, then L2 traffic, then times and clocks. Run it again to get closer.
  void fit(int restarts);

  /// Rounds the constants to four digits.
  void finish();

  std::vector<FitErrors> errors() const;
  const FittedConstants& constants() const { return constants_; }
  double spec_value(std::string_view key);

 private:
  enum class Figure { time, clock, dram_read, dram_write, registers };

  /// One measured figure of one sample.
  struct Term {
    const Sample* sample = nullptr;
    Figure figure = Figure::time;
    std::string_view family;
    double engine_gap = 0;  ///< the simulator's error less the closed form's
  };

  Prediction predict(const Sample& sample, Engine engine) const;
  double error(const Term& term, Engine engine) const;
  std::vector<Term> terms(std::initializer_list<Figure> figures) const;
  void add_family_parameters(const std::string& family, FitTarget target, const std::vector<Term>& terms,
                             std::vector<Parameter>& parameters);
  void fit_families(const std::vector<Term>& terms, FitTarget target, int restarts = 0);
  void fit_choices(const std::vector<Term>& terms, FitTarget target);
  void fit_together(const std::vector<Term>& terms, FitTarget target);

  std::vector<Sample> samples_;
  std::vector<std::string_view> sample_families_;
  Hardware hardware_;
  FittedConstants constants_;
  std::vector<std::string> families_;
  std::vector<std::string> spec_keys_;
};

}  // namespace tilecast
