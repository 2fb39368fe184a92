#include <algorithm>
#include <optional>
#include <utility>

#include "analysis/explain/explanation.hpp"
#include "analysis/explore/explore.hpp"
#include "analysis/predict.hpp"
#include "base/errors.hpp"
#include "ops/implementations.hpp"
#include "ops/operator.hpp"
#include "ops/options/options.hpp"
#include "ops/options/records.hpp"
#include "ops/user_launches.hpp"
#include "ops/words.hpp"

namespace tilecast {
namespace {

constexpr double least_fix_gain_pct = 2;
constexpr Count usual_padding = 64;  // elements, which is a whole line of a 16-bit type
constexpr Count least_padding = 16;  // that every implementation counts as aligned

// A size is worth changing if its waves are emptier than this, and by this much at most.
constexpr double full_enough = 0.9;
constexpr double least_resized_share = 0.75;
constexpr double most_resized_share = 1.5;

/// The options that turn one case into the other.
std::string changed_options(const Case& from, const Case& to) {
  const Record before = case_record(from);
  const Record after = case_record(to);
  std::vector<std::string> words;
  bool dropped = false;
  for (const auto& [name, value] : after.fields()) {
    dropped = dropped || (value == Value() && before[name] != Value());
    if (value != Value() && value != before[name]) words.push_back(flag_name(name) + " " + cell_text(value));
  }
  if (dropped) words.emplace_back("without the schedule options");
  return fmt::format("{}", fmt::join(words, " "));
}

std::string advice_for(const Schedule& choice, const Schedule& used, std::string_view loop) {
  const auto move = [](std::string_view what, std::optional<int> to, std::optional<int> from) {
    return fmt::format("{} {} from {} to {}", to > from ? "raise" : "lower", what, from.value_or(1), *to);
  };
  if (choice.splits == 1) return "do not split the loop";
  if (choice.splits) return fmt::format("split {} {} ways", loop, *choice.splits);
  if (choice.group_m) return move("group_m", choice.group_m, used.group_m);
  if (choice.stages) return move("stages", choice.stages, used.stages);
  if (choice.warps) return move("warps", choice.warps, used.warps);
  if (choice.cluster) return fmt::format("use clusters of {}x{}", choice.cluster->m, choice.cluster->n);
  if (choice.swizzle) return "swizzle shared memory";
  if (choice.tma) return "move tiles with TMA";
  if (choice.persistent) return "keep blocks persistent";
  if (choice.specialize) return "give the loads warps of their own";
  if (choice.tile_k) return move("tile_k", choice.tile_k, used.tile_k);
  if (choice.tile_m && choice.tile_n) return fmt::format("use a tile of {}x{}", *choice.tile_m, *choice.tile_n);
  return choice.tile_m ? move("tile_m", choice.tile_m, used.tile_m) : move("tile_n", choice.tile_n, used.tile_n);
}

class FixFinder {
 public:
  FixFinder(const Predicted& subject, const Hardware& hardware)
      : subject_(subject),
        request_(subject.request),
        hardware_(hardware),
        notes_(operator_of(request_.problem.kernel).notes) {}

  std::vector<Fix> find(int threads) {
    const std::optional<Fix> padded = pad(request_, "");
    keep(padded);
    const ScheduleSpace space = schedule_space(request_, hardware_);
    change_one_option(space);
    retune(space, threads);
    change_implementation();
    change_precision();
    try_suggestions();
    if (subject_.prediction.wave_efficiency < full_enough) {
      for (const Count waves : {subject_.prediction.waves - 1, subject_.prediction.waves})
        resize(waves, padded.has_value());
    }
    std::ranges::stable_sort(fixes_, std::greater{}, &Fix::gain_pct);
    return std::move(fixes_);
  }

 private:
  std::optional<Prediction> prediction_of(const Case& changed) const try {
    Outcome outcome = predict(changed, hardware_);
    if (auto* prediction = std::get_if<Prediction>(&outcome)) return std::move(*prediction);
    return std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;  // a larger problem may pass the limit on counts
  }

  /// `work` is the useful work of the changed case, relative to the subject's. Nothing if it gains too little.
  std::optional<Fix> attempt(Fix::Kind kind, std::string advice, const Case& changed, double work = 1) const {
    const auto prediction = prediction_of(changed);
    if (!prediction) return std::nullopt;
    const double gain_pct = 100 * (work * subject_.prediction.time_us / prediction->time_us - 1);
    if (gain_pct < least_fix_gain_pct) return std::nullopt;
    return Fix{kind, std::move(advice), changed_options(request_, changed), {changed, *prediction}, gain_pct};
  }

  void keep(const std::optional<Fix>& fix) {
    if (fix) fixes_.push_back(*fix);
  }

  /// By the closed form.
  std::optional<Case> fastest_of(std::vector<Case> cases) const {
    std::optional<Case> fastest;
    double least_us = HUGE_VAL;
    for (Case& each : cases) {
      const Engine engine = std::exchange(each.engine, Engine::model);
      const auto prediction = prediction_of(each);
      each.engine = engine;
      if (!prediction || prediction->time_us >= least_us) continue;
      least_us = prediction->time_us;
      fastest = each;
    }
    return fastest;
  }

  /// Rounds up the sizes that run along the rows of A, B or C.
  std::optional<Fix> pad(const Case& start, const std::string& before, double work = 1) const {
    if (!notes_.row_sizes) return std::nullopt;
    std::optional<Fix> best;
    for (const Count unit : {usual_padding, least_padding}) {
      Case padded = start;
      std::vector<std::string> words;
      for (const FreeSize& row : notes_.row_sizes(start.problem)) {
        Count& size = row.of(padded.problem);
        if (size % unit == 0) continue;
        size = round_up(size, unit);
        words.push_back(fmt::format("{} to {}", row.name, size));
      }
      if (words.empty()) continue;
      const auto fix = attempt(before.empty() ? Fix::Kind::padding : Fix::Kind::size,
                               fmt::format("{}pad {}", before, fmt::join(words, " and ")), padded, work);
      if (fix && (!best || is_clearly_better(*fix, *best))) best = fix;
    }
    return best;
  }

  static bool is_clearly_better(const Fix& fix, const Fix& other) {
    return 100 + fix.gain_pct > (100 + other.gain_pct) * (1 + least_fix_gain_pct / 100);
  }

  void change_one_option(ScheduleSpace space) {
    const Schedule& used = subject_.prediction.schedule;
    if (notes_.splits) space.give(notes_.splits(request_.problem, hardware_));
    for (const Schedule& feature : {Schedule{.persistent = true}, Schedule{.specialize = true},
                                    Schedule{.swizzle = true}, Schedule{.tma = true}}) {
      space.dimensions.push_back({{feature}});
    }
    for (const Dimension& dimension : space.dimensions) {
      // Only a library's own choices are out of the user's hands.
      if (space.library && without(request_.schedule, dimension.choices.front()) == request_.schedule) continue;
      std::vector<Case> cases;
      for (const Schedule& choice : dimension.choices) {
        if (overlaid(used, choice) == used) continue;
        Case changed = request_;
        changed.schedule = overlaid(request_.schedule, choice);
        const Lowered lowered = lower_without_advice(changed, hardware_);
        if (const PricedPlan* plan = std::get_if<PricedPlan>(&lowered); plan && !spills(*plan))
          cases.push_back(changed);
      }
      const auto fastest = fastest_of(std::move(cases));
      if (!fastest) continue;
      const Schedule choice = without(fastest->schedule, without(fastest->schedule, dimension.choices.front()));
      keep(attempt(Fix::Kind::schedule, advice_for(choice, used, notes_.loop), *fastest));
    }
  }

  /// Kept only if it does clearly more than any one option.
  void retune(const ScheduleSpace& space, int threads) {
    Case tuned = request_;
    tuned.schedule = space.library ? Schedule{} : without(request_.schedule, space.at(0));
    if (!space.library) {
      const Exploration found = explore(tuned, hardware_, {.top = 1, .threads = threads});
      if (found.picks.empty()) return;
      tuned.schedule = found.picks.front().schedule;
    }
    const auto fix = attempt(
        Fix::Kind::schedule,
        space.library ? "let the library choose the schedule" : "take the first pick of 'tilecast explore'", tuned);
    const auto matches = [&](const Fix& other) {
      return other.kind == Fix::Kind::schedule && !is_clearly_better(*fix, other);
    };
    if (fix && std::ranges::none_of(fixes_, matches)) keep(fix);
  }

  void change_implementation() {
    std::vector<Case> cases;
    for (const std::string_view impl : implementation_names(request_.problem.kernel)) {
      if (impl != subject_.prediction.impl) {
        cases.push_back({request_.problem, std::string(impl), {}, request_.conditions, request_.engine});
      }
    }
    if (const auto fastest = fastest_of(std::move(cases)))
      keep(attempt(Fix::Kind::implementation, "use " + fastest->impl, *fastest));
  }

  void change_precision() {
    if (request_.problem.dtype() != DType::fp32 || request_.problem.kernel == launch_kernel) return;
    Case changed = request_;
    changed.problem.set_dtype(DType::tf32);
    keep(attempt(Fix::Kind::precision, "multiply in tf32, if its precision will do", changed));
  }

  void try_suggestions() {
    if (notes_.suggestions == nullptr) return;
    for (auto& [kind, advice, changed, edit] : notes_.suggestions(inquiry_into(subject_, hardware_))) {
      std::optional<Fix> fix = attempt(kind, std::move(advice), changed);
      if (fix && !edit.empty()) fix->options = std::move(edit);
      keep(fix);
    }
  }

  /// The nearby size whose tiles best fill this many waves.
  void resize(Count waves, bool needs_padding) {
    const Prediction& prediction = subject_.prediction;
    const Schedule& used = prediction.schedule;
    std::optional<Fix> best;
    for (const auto& [name, size, side] : notes_.free_sizes) {
      const int step = side == nullptr ? 1 : (used.*side).value_or(1);
      Case changed = request_;
      const Count now = size(changed.problem);
      const double tiles_of_a_step = 1.0 * prediction.tiles / ceil_div(now, step);
      const auto steps =
          static_cast<Count>(1.0 * waves * prediction.usable_sms * prediction.blocks_per_sm / tiles_of_a_step);
      const double work = 1.0 * steps * step / now;
      if (steps == ceil_div(now, step) || work < least_resized_share || work > most_resized_share) continue;
      size(changed.problem) = steps * step;
      auto fix = attempt(Fix::Kind::size, fmt::format("{} {} to {}", work < 1 ? "cut" : "raise", name, steps * step),
                         changed, work);
      const bool fills = fix && fix->changed.prediction.wave_efficiency > prediction.wave_efficiency;
      if (fills && (!best || fix->gain_pct > best->gain_pct)) best = std::move(fix);
    }
    if (!best) return;
    const double work = 1.0 * best->changed.prediction.flops / prediction.flops;
    std::optional<Fix> both = needs_padding ? pad(best->changed.request, best->advice + ", and ", work) : std::nullopt;
    if (both && !is_clearly_better(*both, *best)) both.reset();
    for (std::optional<Fix>* fix : {&best, &both}) {
      if (!*fix) continue;
      const Prediction& after = (*fix)->changed.prediction;
      (*fix)->advice += fmt::format(": {} tiles fill {}", after.tiles, number_of_things(after.waves, "wave"));
      keep(*fix);
    }
  }

  const Predicted& subject_;
  const Case& request_;
  const Hardware& hardware_;
  const OperatorNotes& notes_;
  std::vector<Fix> fixes_;
};

}  // namespace

std::vector<Fix> find_fixes(const Predicted& subject, const Hardware& hardware, int threads) {
  return FixFinder(subject, hardware).find(threads);
}

}  // namespace tilecast
