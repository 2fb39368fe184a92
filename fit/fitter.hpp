#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "fit/least_errors.hpp"
#include "fit/rows.hpp"
#include "model/hardware/mechanisms.hpp"
#include "ops/fitted/tuning.hpp"

namespace tilecast {

/// The constants that a fit may change.
struct FitScope {
  std::vector<std::string> families;
  std::vector<std::string> spec_keys;
  std::vector<const MechanismKey*> mechanisms;
};

/// The mean error of the simulator's times for one group of rows, in percent.
struct FitErrors {
  std::string family;
  int fitted_rows = 0;
  double fitted_error = 0;
  int held_out_rows = 0;
  double held_out_error = 0;
};

struct Estimate {
  std::string name;
  double typical = 0;
  double value = 0;
  double standard_error = 0;
  bool on_a_bound = false;

  /// Two standard errors are less than the value, or than the typical one.
  bool is_identified() const { return 2 * standard_error < std::max(value, typical); }
};

/// Fits the mechanisms, the spec and the libraries' constants together to one GPU's samples, and never to those that
/// are held out.
class Fitter {
 public:
  /// It reads at most `sample` rows of each group.
  Fitter(std::vector<Sample> samples, Hardware hardware, FittedConstants constants, FitScope scope, std::size_t sample);
  Fitter(const Fitter&) = delete;

  /// Registers, then the libraries' picks and orders, then times, clocks and traffic. Run it again to get closer.
  void fit(int restarts);

  /// The search runs on the closed form, which is quick, and aims at the simulator by the gap between the two. This
  /// finds those gaps, and the libraries' picks, with the constants as they stand.
  void aim();

  /// Moves the constants that have a slope, without the rows of one group.
  void search(int passes, int restarts = 0, std::string_view left_out = {});

  /// Sets the mechanisms, and the libraries' constants that have a slope, to their typical values.
  void forget();

  /// Rounds the constants to four digits.
  void finish();

  std::vector<Estimate> estimates();

  /// Of one group, or else of all.
  std::vector<FitErrors> errors(std::string_view group = {}) const;

  /// The groups of kernels that have no constants of their own.
  std::vector<std::string> own_groups() const;

  const FittedConstants& constants() const { return constants_; }
  const Mechanisms& mechanisms() const { return *mechanisms_; }
  double spec_value(std::string_view key);

 private:
  enum class Figure { time, clock, dram_read, registers };

  /// One measured figure of one row.
  struct Term {
    const FitRow* row = nullptr;
    Figure figure = Figure::time;
    double engine_gap = 0;  ///< the simulator's error less the closed form's
    double miss = 0;        ///< the simulator's, when the round began
    double trust = 1;       ///< inverse to the mean miss of its kind
  };

  struct Unknowns {
    std::vector<std::string> names;
    std::vector<Parameter> parameters;
  };

  double error(const Term& term, const Case& request, Engine engine) const;
  std::vector<Term> terms_of(std::initializer_list<Figure> figures) const;
  void fit_picks();
  void add_family_unknowns(std::initializer_list<FitTarget> targets, const std::vector<Term>& terms,
                           Unknowns& unknowns);
  Unknowns joint_unknowns();
  Objective objective(const std::vector<Term>& terms, std::string_view left_out = {}) const;

  Hardware hardware_;
  std::shared_ptr<Mechanisms> mechanisms_;  ///< those of `hardware_`
  FittedConstants constants_;
  FitScope scope_;
  std::vector<FitRow> rows_;
  std::vector<Term> terms_;
  std::vector<std::vector<std::size_t>> affected_;  ///< the terms of each mechanism and each key of the spec
};

}  // namespace tilecast
