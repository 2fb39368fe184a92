#include "fit/fitter.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "analysis/evaluate.hpp"
#include "analysis/parallel.hpp"
#include "base/errors.hpp"
#include "model/hardware/keys.hpp"
#include "model/plan/occupancy.hpp"
#include "ops/implementations.hpp"

namespace tilecast {
namespace {

constexpr int passes_in_a_round = 2;

constexpr double power_weight = 4;        // of the few rows that tell a slower clock from more cycles
constexpr double simulators_share = 0.6;  // the fit aims between the two engines, since users get both
constexpr double timing_noise = 0.02;
constexpr double usual_miss = 0.06;
constexpr double family_pull = 0.5;      // straying by a tenth of a constant's range costs as much as one row 5% off
constexpr double mechanism_span = 10;    // in typical values
constexpr double mechanism_pull = 2.5;   // straying by the typical value costs as much as one row 25% off
constexpr double doubling_cost = 0.05;   // a pick whose tile is twice too large costs as much as a time 5% off
constexpr double modest_change = 0.02;   // of a typical value
constexpr std::size_t fewest_rows = 10;  // of a family that is fitted at all

/// In doublings of the tile's sides and of the splits. A pick that is far off is no worse than one that is clearly so.
double distance(const Schedule& ours, const Schedule& theirs) {
  constexpr double farthest = 2;
  double doublings = 0;
  for (const auto member : {&Schedule::tile_m, &Schedule::tile_n, &Schedule::splits})
    doublings += std::abs(std::log2(1.0 * (ours.*member).value_or(1) / (theirs.*member).value_or(1)));
  return std::min(doublings, farthest);
}

double& spec_member(Hardware& hardware, std::string_view key) {
  const std::vector<SpecKey> keys = spec_keys(hardware);
  return *std::get<double*>(std::ranges::find(keys, key, &SpecKey::name)->member);
}

}  // namespace

Fitter::Fitter(std::vector<Sample> samples, Hardware hardware, FittedConstants constants, FitScope scope,
               std::size_t sample)
    : hardware_(std::move(hardware)),
      mechanisms_(std::make_shared<Mechanisms>(*hardware_.mechanisms)),
      constants_(std::move(constants)),
      scope_(std::move(scope)),
      rows_(draw_rows(std::move(samples), hardware_, constants_, sample)) {
  hardware_.mechanisms = mechanisms_;
  if (scope_.mechanisms.empty() && scope_.spec_keys.empty())
    std::erase_if(rows_, [&](const FitRow& row) { return std::ranges::count(scope_.families, row.family) == 0; });
  terms_ = terms_of({Figure::time, Figure::clock, Figure::dram_read});
  if (terms_.empty()) throw InputError("the tables have no measurement that bears on those constants");
}

double Fitter::spec_value(std::string_view key) { return spec_member(hardware_, key); }

double Fitter::error(const Term& term, const Case& request, Engine engine) const {
  const Sample& sample = term.row->sample;
  const Prediction prediction = evaluate(std::get<PricedPlan>(lower_without_advice(request, hardware_, constants_)),
                                         hardware_, request.conditions, engine);
  switch (term.figure) {
    case Figure::time:
      return std::log(prediction.time_us / *sample.time_us);
    case Figure::clock:
      return std::log(prediction.clock_mhz / *sample.clock_mhz);
    case Figure::dram_read:
      return std::log(prediction.traffic.dram_read / *sample.dram_read_bytes);
    case Figure::registers: {
      // A miss counts the more if it changes how many blocks fit.
      const BlockResources block{prediction.threads, static_cast<int>(*sample.registers), prediction.shared_bytes};
      return std::abs(std::log(prediction.registers / *sample.registers)) +
             std::abs(
                 std::log(1.0 * prediction.blocks_per_sm / std::max(occupancy(block, hardware_).blocks_per_sm, 1)));
    }
  }
  return 0;
}

std::vector<Fitter::Term> Fitter::terms_of(std::initializer_list<Figure> figures) const {
  std::vector<Term> found;
  for (const FitRow& row : rows_) {
    const std::array measured{row.sample.time_us, row.sample.clock_mhz, row.sample.dram_read_bytes,
                              row.sample.registers};
    for (const Figure figure : figures) {
      if (!row.sample.held_out && measured[static_cast<std::size_t>(figure)] > 0) found.push_back({&row, figure});
    }
  }
  return found;
}

void Fitter::aim() {
  for_each_index(rows_.size(), usable_cores(), [&](std::size_t index) {
    FitRow& row = rows_[index];
    if (row.sample.held_out) return;
    const auto plan = std::get<PricedPlan>(lower_without_advice(row.sample.request, hardware_, constants_));
    row.picked.schedule = plan.schedule;
    row.picked.schedule.registers = row.sample.request.schedule.registers;
    const Lowered again = lower_without_advice(row.picked, hardware_, constants_);
    const auto* same = std::get_if<PricedPlan>(&again);
    if (same == nullptr || same->family != plan.family) row.picked = row.sample.request;
  });
  for_each_index(terms_.size(), usable_cores(), [&](std::size_t index) {
    Term& term = terms_[index];
    term.miss = error(term, term.row->sample.request, Engine::sim);
    term.engine_gap = (term.figure == Figure::time ? simulators_share : 1) *
                      (term.miss - error(term, term.row->picked, Engine::model));
  });
  // Rows that scatter widely about any model say less about its constants.
  std::map<std::tuple<std::string_view, std::string_view, Figure>, std::pair<double, double>> misses;
  const auto of = [&](const Term& term) -> auto& {
    return misses[{term.row->group, term.row->sample.table, term.figure}];
  };
  for (const Term& term : terms_) {
    of(term).first += std::abs(term.miss);
    ++of(term).second;
  }
  for (Term& term : terms_)
    term.trust = usual_miss * (of(term).second + 10) /
                 (std::max(of(term).first, timing_noise * of(term).second) + 10 * usual_miss);
}

void Fitter::add_family_unknowns(std::initializer_list<FitTarget> targets, const std::vector<Term>& terms,
                                 Unknowns& unknowns) {
  for (const std::string& name : scope_.families) {
    std::vector<std::size_t> own;
    for (std::size_t index = 0; index < terms.size(); ++index) {
      if (terms[index].row->family == name) own.push_back(index);
    }
    if (own.size() < fewest_rows) continue;
    const Family& family = constants_.families().at(name);
    for (const TuningKey* key : family.stated) {
      if (std::ranges::count(targets, key->target) == 0) continue;
      const double step = (key->most - key->least) / (key->target == FitTarget::time ? 400 : 40);
      unknowns.names.push_back(name + " " + std::string(key->name));
      unknowns.parameters.push_back({family.tuning.*key->member, key->least, key->most, key->typical, family_pull, step,
                                     [this, &name, key](double value) { constants_.set(name, *key, value); }, own});
    }
  }
}

Fitter::Unknowns Fitter::joint_unknowns() {
  Unknowns unknowns;
  const auto add = [&](std::string_view name, double& member, Parameter parameter) {
    parameter.value = member;
    parameter.set = [&member](double value) { member = value; };
    unknowns.names.emplace_back(name);
    unknowns.parameters.push_back(std::move(parameter));
  };
  for (const MechanismKey* key : scope_.mechanisms) {
    add(key->name, (*mechanisms_).*key->member,
        {.most = HUGE_VAL,
         .typical = key->typical,
         .pull = mechanism_pull,
         .step = modest_change * key->typical,
         .span = mechanism_span * key->typical});
  }
  for (const std::string& key : scope_.spec_keys) {
    double& member = spec_member(hardware_, key);
    const ValueRange range = spec_key(key).range;
    add(key, member,
        {.least = range.least,
         .most = range.most,
         .typical = member,
         .step = modest_change / 2 * std::max(member, 0.1)});
  }

  // A term depends on one of those if a large change moves it.
  if (affected_.empty()) {
    const Objective all = objective(terms_);
    const std::vector<double> usual = on_all_cores(terms_.size(), all.error);
    for (const Parameter& parameter : unknowns.parameters) {
      parameter.set(parameter.value > parameter.typical ? parameter.value / 2
                                                        : std::min(1.5 * parameter.typical, parameter.most));
      const std::vector<double> moved = on_all_cores(terms_.size(), all.error);
      parameter.set(parameter.value);
      std::vector<std::size_t>& own = affected_.emplace_back();
      for (std::size_t index = 0; index < terms_.size(); ++index) {
        if (std::abs(moved[index] - usual[index]) > timing_noise / 20) own.push_back(index);
      }
    }
  }
  for (std::size_t index = 0; index < affected_.size(); ++index) unknowns.parameters[index].terms = affected_[index];
  add_family_unknowns({FitTarget::time, FitTarget::traffic}, terms_, unknowns);
  return unknowns;
}

Objective Fitter::objective(const std::vector<Term>& terms, std::string_view left_out) const {
  Objective sum{.noise = timing_noise};
  for (const Term& term : terms) {
    const bool shows_power =
        term.figure == Figure::clock || term.row->sample.request.conditions.load == Load::sustained;
    sum.weights.push_back(term.row->weight * term.trust * (shows_power ? power_weight : 1));
  }
  sum.error = [this, &terms, left_out](std::size_t index) {
    const Term& term = terms[index];
    return term.row->group == left_out ? 0 : error(term, term.row->picked, Engine::model) + term.engine_gap;
  };
  return sum;
}

void Fitter::search(int passes, int restarts, std::string_view left_out) {
  Unknowns unknowns = joint_unknowns();
  minimise_with_restarts(unknowns.parameters, objective(terms_, left_out), passes, restarts);
}

// A heuristic serves several families, so its rows are of those whose picks change without one of its constants.
void Fitter::fit_picks() {
  std::vector<const FitRow*> picked;
  for (const FitRow& row : rows_) {
    if (row.sample.pick && row.sample.time_us && !row.sample.held_out) picked.push_back(&row);
  }
  const auto miss = [&](std::size_t at) {
    const Lowered lowered = lower_without_advice(picked[at]->sample.request, hardware_, constants_);
    const auto& plan = std::get<PricedPlan>(lowered);
    const Sample& sample = picked[at]->sample;
    const double time_us = evaluate(plan, hardware_, sample.request.conditions, Engine::model).time_us;
    return doubling_cost * distance(plan.schedule, *sample.pick) + std::abs(std::log(time_us / *sample.time_us));
  };
  for (const std::string& name : scope_.families) {
    std::vector<Parameter> parameters;
    for (const TuningKey* key : constants_.families().at(name).stated) {
      if (key->target != FitTarget::pick) continue;
      const double value = constants_[name].*key->member;
      parameters.push_back({value, key->least, key->most, key->typical, 0, std::max(value, key->typical / 10) / 2,
                            [this, &name, key](double tried) { constants_.set(name, *key, tried); }});
    }
    if (parameters.empty()) continue;
    const std::vector<double> usual = on_all_cores(picked.size(), miss);
    std::set<std::string_view> served;
    for (const Parameter& parameter : parameters) {
      parameter.set(0);
      const std::vector<double> moved = on_all_cores(picked.size(), miss);
      parameter.set(parameter.value);
      for (std::size_t at = 0; at < picked.size(); ++at) {
        if (moved[at] != usual[at]) served.insert(picked[at]->family);
      }
    }
    for (Parameter& parameter : parameters) {
      for (std::size_t at = 0; at < picked.size(); ++at) {
        if (served.contains(picked[at]->family)) parameter.terms.push_back(at);
      }
    }
    minimise_by_steps(parameters, miss);
  }
}

void Fitter::fit(int restarts) {
  const std::vector<Term> registers = terms_of({Figure::registers});
  Unknowns of_registers;
  add_family_unknowns({FitTarget::registers}, registers, of_registers);
  minimise_by_steps(of_registers.parameters,
                    [&](std::size_t at) { return error(registers[at], registers[at].row->picked, Engine::model); });

  fit_picks();

  // A constant that only decides the order of tiles has no slope to follow, so its whole range is tried.
  Unknowns orders;
  add_family_unknowns({FitTarget::order}, terms_, orders);
  for (Parameter& parameter : orders.parameters) {
    std::erase_if(parameter.terms,
                  [&](std::size_t at) { return terms_[at].row->sample.request.schedule.splits.has_value(); });
    scan(parameter, [&](std::size_t at) { return error(terms_[at], terms_[at].row->sample.request, Engine::model); });
  }
  aim();
  search(passes_in_a_round, restarts);
}

void Fitter::forget() {
  for (const MechanismKey* key : scope_.mechanisms) (*mechanisms_).*key->member = key->typical;
  Unknowns unknowns;
  add_family_unknowns({FitTarget::time}, terms_, unknowns);
  for (const Parameter& parameter : unknowns.parameters) parameter.set(parameter.typical);
}

void Fitter::finish() {
  for (const MechanismKey* key : scope_.mechanisms)
    (*mechanisms_).*key->member = four_digits((*mechanisms_).*key->member);
  for (const std::string& key : scope_.spec_keys) spec_member(hardware_, key) = four_digits(spec_value(key));
  for (const std::string& family : scope_.families) {
    for (const TuningKey* key : constants_.families().at(family).stated)
      constants_.set(family, *key, four_digits(constants_[family].*key->member));
  }
}

std::vector<Estimate> Fitter::estimates() {
  const auto [names, parameters] = joint_unknowns();
  if (parameters.empty()) return {};
  std::vector<Estimate> found;
  for (const double uncertainty : standard_errors(parameters, objective(terms_))) {
    const Parameter& parameter = parameters[found.size()];
    found.push_back({names[found.size()], parameter.typical, parameter.value, uncertainty, parameter.is_on_a_bound()});
  }
  return found;
}

std::vector<FitErrors> Fitter::errors(std::string_view group) const {
  const auto counts = [&](const FitRow& row) {
    return row.sample.time_us > 0 && (group.empty() || row.group == group);
  };
  const std::vector<double> ratios = on_all_cores(rows_.size(), [&](std::size_t index) {
    const FitRow& row = rows_[index];
    return counts(row) ? std::exp(error({&row}, row.sample.request, Engine::sim)) : 0;
  });
  std::map<std::string_view, FitErrors> sums;
  for (const FitRow& row : rows_) {
    if (!counts(row)) continue;
    FitErrors& sum = sums[row.group];
    ++(row.sample.held_out ? sum.held_out_rows : sum.fitted_rows);
    (row.sample.held_out ? sum.held_out_error : sum.fitted_error) += std::abs(ratios[&row - rows_.data()] - 1);
  }
  std::vector<FitErrors> means;
  means.reserve(sums.size());
  for (const auto& [name, sum] : sums) {
    const auto percent = [](double total, int rows) { return 100 * total / std::max(rows, 1); };
    means.push_back({std::string(name), sum.fitted_rows, percent(sum.fitted_error, sum.fitted_rows), sum.held_out_rows,
                     percent(sum.held_out_error, sum.held_out_rows)});
  }
  return means;
}

std::vector<std::string> Fitter::own_groups() const {
  std::set<std::string> groups;
  for (const FitRow& row : rows_) {
    if (row.family.empty() && row.sample.held_out && row.sample.time_us) groups.insert(row.group);
  }
  return {groups.begin(), groups.end()};
}

}  // namespace tilecast
