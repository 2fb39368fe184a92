#include "fit/fitter.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>

#include "analysis/evaluate.hpp"
#include "base/errors.hpp"
#include "model/hardware/keys.hpp"
#include "ops/implementations.hpp"

namespace tilecast {
namespace {

constexpr int family_iterations = 25;
constexpr int joint_iterations = 8;
constexpr double pull_to_typical = 0.5;  // straying by a tenth of a constant's range costs as much as one row 5% off
constexpr std::size_t fewest_rows = 10;  // of a family that is fitted at all

FitTarget target_of_spec_key(std::string_view key) {
  constexpr std::array<std::string_view, 3> capacities{"l2.effective_fraction", "l2.capacity_spread",
                                                       "l2.dirty_fraction"};
  return std::ranges::find(capacities, key) == capacities.end() ? FitTarget::time : FitTarget::traffic;
}

double& spec_member(Hardware& hardware, std::string_view key) {
  const std::vector<SpecKey> keys = spec_keys(hardware);
  return *std::get<double*>(std::ranges::find(keys, key, &SpecKey::name)->member);
}

}  // namespace

Fitter::Fitter(std::vector<Sample> samples, Hardware hardware, FittedConstants constants,
               std::vector<std::string> families, std::vector<std::string> spec_keys)
    : hardware_(std::move(hardware)),
      constants_(std::move(constants)),
      families_(std::move(families)),
      spec_keys_(std::move(spec_keys)) {
  for (Sample& sample : samples) {
    const Lowered lowered = lower(sample.request, hardware_, constants_);
    if (const PricedPlan* plan = std::get_if<PricedPlan>(&lowered)) {
      sample_families_.push_back(plan->family);
      samples_.push_back(std::move(sample));
    }
  }
}

double Fitter::spec_value(std::string_view key) { return spec_member(hardware_, key); }

Prediction Fitter::predict(const Sample& sample, Engine engine) const {
  return evaluate(std::get<PricedPlan>(lower(sample.request, hardware_, constants_)), hardware_,
                  sample.request.conditions, engine);
}

double Fitter::error(const Term& term, Engine engine) const {
  const Sample& sample = *term.sample;
  const Prediction prediction = predict(sample, engine);
  switch (term.figure) {
    case Figure::time:
      return std::log(prediction.time_us / *sample.time_us);
    case Figure::clock:
      return std::log(prediction.clock_mhz / *sample.clock_mhz);
    case Figure::dram_read:
      return std::log(prediction.traffic.dram_read / *sample.dram_read_bytes);
    case Figure::dram_write:  // often nothing, so it is judged as a share of all the traffic
      return (prediction.traffic.dram_write - *sample.dram_write_bytes) /
             (*sample.dram_write_bytes + *sample.dram_read_bytes);
    case Figure::registers:
      return (prediction.registers - *sample.registers) / hardware_.sm.max_registers_per_thread;
  }
  return 0;
}

// The search runs on the closed form, which is quick, and aims at the simulator by the gap between the two.
std::vector<Fitter::Term> Fitter::terms(std::initializer_list<Figure> figures) const {
  std::vector<Term> found;
  for (std::size_t index = 0; index < samples_.size(); ++index) {
    const Sample& sample = samples_[index];
    const std::array measured{sample.time_us, sample.clock_mhz, sample.dram_read_bytes, sample.dram_write_bytes,
                              sample.registers};
    for (const Figure figure : figures) {
      if (sample.held_out || !measured[static_cast<std::size_t>(figure)]) continue;
      Term& term = found.emplace_back(Term{&sample, figure, sample_families_[index]});
      const bool may_change = !spec_keys_.empty() || std::ranges::count(families_, term.family) > 0;
      if (may_change && figure != Figure::registers)
        term.engine_gap = error(term, Engine::sim) - error(term, Engine::model);
    }
  }
  return found;
}

void Fitter::add_family_parameters(const std::string& family, FitTarget target, const std::vector<Term>& terms,
                                   std::vector<Parameter>& parameters) {
  std::vector<std::size_t> own;
  for (std::size_t index = 0; index < terms.size(); ++index) {
    if (terms[index].family == family) own.push_back(index);
  }
  if (own.size() < fewest_rows) return;
  for (const auto& [name, part] : constants_.families()) {
    if (name != family && part.part_of != family) continue;
    for (const TuningKey* key : part.stated) {
      if (key->target != target) continue;
      const double step = (key->most - key->least) / (target == FitTarget::time ? 400 : 40);
      parameters.push_back({part.tuning.*key->member, key->least, key->most, key->typical, pull_to_typical, step,
                            [this, &owner = name, key](double value) { constants_.set(owner, *key, value); }, own});
    }
  }
}

void Fitter::fit_families(const std::vector<Term>& terms, FitTarget target, int restarts) {
  for (const std::string& family : families_) {
    std::vector<Term> own;
    std::ranges::copy_if(terms, std::back_inserter(own), [&](const Term& term) { return term.family == family; });
    std::vector<Parameter> parameters;
    add_family_parameters(family, target, own, parameters);
    minimise_with_restarts(parameters,
                           {std::vector(own.size(), 1.0),
                            [&](std::size_t at) { return error(own[at], Engine::model) + own[at].engine_gap; }},
                           family_iterations, restarts);
  }
}

void Fitter::fit_together(const std::vector<Term>& terms, FitTarget target) {
  std::vector<Parameter> parameters;
  std::vector<std::size_t> all(terms.size());
  std::iota(all.begin(), all.end(), 0);
  for (const std::string& key : spec_keys_) {
    if (target_of_spec_key(key) != target) continue;
    double& member = spec_member(hardware_, key);
    const ValueRange range = spec_key(key).range;
    parameters.push_back({member, range.least, range.most, member, 0, 0.01 * std::max(member, 0.1),
                          [&member](double value) { member = value; }, all});
  }
  if (parameters.empty()) return;
  for (const std::string& family : families_) add_family_parameters(family, target, terms, parameters);
  for (Parameter& parameter : parameters) parameter.pull *= terms[parameter.terms.front()].sample->weight;
  Objective objective{{}, [&](std::size_t at) { return error(terms[at], Engine::model) + terms[at].engine_gap; }};
  for (const Term& term : terms) objective.weights.push_back(term.sample->weight);
  minimise(parameters, objective, joint_iterations);
}

// A constant that only decides between kernels has no slope to follow, so its whole range is tried.
void Fitter::fit_choices(const std::vector<Term>& terms, FitTarget target) {
  for (const std::string& family : families_) {
    std::vector<Parameter> parameters;
    add_family_parameters(family, target, terms, parameters);
    for (Parameter& parameter : parameters) {
      scan(parameter, [&](std::size_t at) { return error(terms[at], Engine::model) + terms[at].engine_gap; });
    }
  }
}

void Fitter::fit(int restarts) {
  fit_families(terms({Figure::registers}), FitTarget::registers);
  const std::vector<Term> traffic = terms({Figure::dram_read, Figure::dram_write});
  fit_choices(traffic, FitTarget::order);
  fit_families(traffic, FitTarget::traffic);
  fit_together(traffic, FitTarget::traffic);
  const std::vector<Term> times = terms({Figure::time, Figure::clock});
  fit_choices(times, FitTarget::choice);
  fit_families(times, FitTarget::time, restarts);
  fit_together(times, FitTarget::time);
}

void Fitter::finish() {
  for (const std::string& key : spec_keys_) spec_member(hardware_, key) = four_digits(spec_value(key));
  for (const std::string& family : families_) {
    for (const TuningKey* key : constants_.families().at(family).stated)
      constants_.set(family, *key, four_digits(constants_[family].*key->member));
  }
}

std::vector<FitErrors> Fitter::errors() const {
  std::map<std::string_view, FitErrors> sums;
  for (std::size_t index = 0; index < samples_.size(); ++index) {
    const Sample& sample = samples_[index];
    if (!sample.time_us || std::ranges::count(families_, sample_families_[index]) == 0) continue;
    const Prediction prediction = predict(sample, Engine::sim);
    FitErrors& sum = sums[sample_families_[index]];
    ++(sample.held_out ? sum.held_out_rows : sum.fitted_rows);
    (sample.held_out ? sum.held_out_error : sum.fitted_error) += std::abs(prediction.time_us / *sample.time_us - 1);
  }
  std::vector<FitErrors> means;
  means.reserve(sums.size());
  for (const auto& [family, sum] : sums) {
    const auto percent = [](double total, int rows) { return 100 * total / std::max(rows, 1); };
    means.push_back({std::string(family), sum.fitted_rows, percent(sum.fitted_error, sum.fitted_rows),
                     sum.held_out_rows, percent(sum.held_out_error, sum.held_out_rows)});
  }
  return means;
}

}  // namespace tilecast
