#include "analysis/explore/ranking.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>
#include <utility>
#include <variant>

#include "analysis/evaluate.hpp"
#include "analysis/parallel.hpp"
#include "ops/implementations.hpp"
#include "ops/operator.hpp"

namespace tilecast {
namespace {

constexpr Count schedules_in_a_round = 8192;  // whose verdicts are in memory at once
constexpr Count schedules_in_a_job = 64;
constexpr std::size_t most_reasons = 24;

using Verdict = std::variant<Candidate, Rejection>;

/// A refusal's constraint without the figures of one schedule, so that it can be counted.
Rejection rejection_of(const Refusal& refusal, const Schedule& schedule) {
  const std::string& reason = refusal.reason;
  if (refusal.kind == Refusal::Kind::unsupported) {
    constexpr std::string_view preamble = "this case: ";
    const std::size_t found = reason.find(preamble);
    const std::string rule = reason.substr(found == std::string::npos ? 0 : found + preamble.size());
    const std::size_t end = std::min(rule.find(", and it is"), rule.find_first_of(":;"));
    return {Rejection::Kind::illegal, "are not legal: " + rule.substr(0, end), 1, schedule};
  }
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> constraints{{
      {"shared memory", "need more shared memory than a block can have"},
      {"registers", "need more registers than an SM has"},
      {"cluster", "need a larger cluster than the GPU allows"},
      {"threads", "need more threads than a block can have"},
  }};
  const auto* named = std::ranges::find_if(
      constraints, [&](const auto& constraint) { return reason.find(constraint.first) != std::string::npos; });
  return {Rejection::Kind::does_not_fit, std::string(named == constraints.end() ? "do not fit" : named->second), 1,
          schedule};
}

Verdict verdict_on(Case& request, const Hardware& hardware, const ScheduleSpace& space, Count index) {
  request.schedule = space.at(index);
  if (const std::string_view why = space.why_pointless(request.schedule); !why.empty()) {
    return Rejection{Rejection::Kind::pointless, std::string(why), 1, request.schedule};
  }
  if (const LinkModel* links = operator_of(request.problem.kernel).links) {
    const Outcome outcome = links->predict(request, hardware);
    if (const auto* refusal = std::get_if<Refusal>(&outcome)) return rejection_of(*refusal, request.schedule);
    return Candidate::of(request.schedule, index, std::get<Prediction>(outcome));
  }
  const Lowered lowered = lower_without_advice(request, hardware);
  if (const auto* refusal = std::get_if<Refusal>(&lowered)) return rejection_of(*refusal, request.schedule);
  const auto& plan = std::get<PricedPlan>(lowered);
  if (space.avoids_spills && spills(plan))
    return Rejection{Rejection::Kind::pointless, "spill registers", 1, request.schedule};
  return Candidate::of(request.schedule, index, evaluate(plan, hardware, request.conditions, Engine::model));
}

void sort_best_first(std::vector<Candidate>& candidates) { std::ranges::sort(candidates, &Candidate::beats); }

/// Takes the verdicts in the space's order, and keeps what is wished for.
class Tally {
 public:
  Tally(const RankingWishes& wishes, Count fold) : wishes_(wishes), fold_(fold) {}

  void add(Rejection& rejection) {
    std::vector<Rejection>& known = ranking_.rejected;
    if (known.size() >= most_reasons && std::ranges::count(known, rejection.reason, &Rejection::reason) == 0) {
      rejection.reason = "are not legal for other reasons";
    }
    const auto same = std::ranges::find(known, rejection.reason, &Rejection::reason);
    if (same == known.end()) return known.push_back(std::move(rejection));
    ++same->schedules;
  }

  void add(const Candidate& candidate) {
    best_us_ = ++ranking_.legal == 1 ? candidate.time_us : std::min(best_us_, candidate.time_us);
    add_to_leaders(candidate);
    const std::pair tile{candidate.schedule.tile_m.value_or(0), candidate.schedule.tile_n.value_or(0)};
    Candidate& of_tile = by_tile_.try_emplace(tile, candidate).first->second;
    if (candidate.beats(of_tile)) of_tile = candidate;
    if (wishes_.near_best_pct && is_near_best(candidate)) ranking_.near_best.push_back(candidate);
    if (wishes_.pareto) add_to_front(candidate);
  }

  /// Drops what can no longer be wanted.
  void trim() {
    std::erase_if(ranking_.near_best, [&](const Candidate& candidate) { return !is_near_best(candidate); });
    keep_best(ranking_.leaders, wishes_.leaders);
  }

  Ranking take() {
    if (open_) ranking_.leaders.push_back(*open_);
    for (const auto& [tile, candidate] : by_tile_) ranking_.best_by_tile.push_back(candidate);
    trim();
    for (auto* list : {&ranking_.leaders, &ranking_.best_by_tile, &ranking_.pareto, &ranking_.near_best}) {
      sort_best_first(*list);
    }
    std::ranges::stable_sort(ranking_.rejected, std::greater{}, &Rejection::schedules);
    return std::move(ranking_);
  }

 private:
  static void keep_best(std::vector<Candidate>& candidates, std::size_t most) {
    if (candidates.size() <= most) return;
    std::ranges::nth_element(candidates, candidates.begin() + most, &Candidate::beats);
    candidates.resize(most);
  }

  bool is_near_best(const Candidate& candidate) const {
    return candidate.time_us <= best_us_ * (1 + *wishes_.near_best_pct / 100);
  }

  void add_to_leaders(const Candidate& candidate) {
    const bool same_run = open_ && open_->index / fold_ == candidate.index / fold_;
    if (open_ && !same_run) ranking_.leaders.push_back(*open_);
    if (!same_run || candidate.beats(*open_)) open_ = candidate;
  }

  void add_to_front(const Candidate& candidate) {
    std::vector<Candidate>& front = ranking_.pareto;
    if (std::ranges::any_of(front, [&](const Candidate& other) { return other.dominates(candidate); })) return;
    std::erase_if(front, [&](const Candidate& other) { return candidate.dominates(other); });
    front.push_back(candidate);
  }

  const RankingWishes& wishes_;
  Count fold_;                     ///< runs of this many schedules give one leader
  std::optional<Candidate> open_;  ///< the best of the run so far
  double best_us_ = 0;
  std::map<std::pair<int, int>, Candidate> by_tile_;
  Ranking ranking_;
};

}  // namespace

Candidate Candidate::of(const Schedule& schedule, Count index, const Prediction& prediction) {
  return {schedule, index, prediction.time_us, prediction.shared_bytes,
          prediction.traffic.dram_read + prediction.traffic.dram_write};
}

bool Candidate::beats(const Candidate& other) const {
  return std::tie(time_us, shared_bytes, dram_bytes, index) <
         std::tie(other.time_us, other.shared_bytes, other.dram_bytes, other.index);
}

bool Candidate::dominates(const Candidate& other) const {
  constexpr Bytes rounding = 1;  // equal traffic may be summed in different orders
  return beats(other) && shared_bytes <= other.shared_bytes && dram_bytes <= other.dram_bytes + rounding;
}

bool spills(const PricedPlan& plan) {
  return std::ranges::any_of(plan.warnings,
                             [](const std::string& text) { return text.find("spills") != std::string::npos; });
}

Ranking rank_space(const Case& request, const Hardware& hardware, const ScheduleSpace& space,
                   const RankingWishes& wishes) {
  const auto size = static_cast<Count>(space.size());
  const bool folds = wishes.fold_minor && !space.dimensions.empty() && space.dimensions.back().minor;
  Tally tally(wishes, folds ? std::ssize(space.dimensions.back().choices) : 1);
  std::vector<Verdict> verdicts;
  for (Count first = 0; first < size; first += schedules_in_a_round) {
    const Count count = std::min(schedules_in_a_round, size - first);
    verdicts.resize(count);
    for_each_index(ceil_div(count, schedules_in_a_job), wishes.threads, [&](std::size_t job) {
      Case trial = request;
      const Count begin = static_cast<Count>(job) * schedules_in_a_job;
      for (Count at = begin; at < std::min(begin + schedules_in_a_job, count); ++at) {
        verdicts[at] = verdict_on(trial, hardware, space, first + at);
      }
    });
    for (Verdict& verdict : verdicts) std::visit([&](auto& found) { tally.add(found); }, verdict);
    tally.trim();
    if (wishes.checkpoint) wishes.checkpoint();
  }
  return tally.take();
}

}  // namespace tilecast
