#include "triton/follow/following.hpp"

#include <algorithm>
#include <cmath>

namespace tilecast::triton {
namespace {

constexpr int usual_samples = 128;
constexpr int fewest_samples = 4;
constexpr Count most_scanned = 1 << 17;  // programs
constexpr int samples_in_all = 1 << 16;  // of a kernel with very many scopes and accesses

Point program_at(Count index, const KernelLaunch& launch) {
  return {index % launch.grid[0], index / launch.grid[0] % launch.grid[1], index / launch.grid[0] / launch.grid[1]};
}

}  // namespace

double evenly(std::size_t index, int dimension) {
  static const auto steps = [] {
    std::array<double, variable::count> roots{5, 2, 3, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61};
    for (double& root : roots) root = (1 + std::sqrt(root)) / 2;
    std::swap(roots[1], roots[variable::coordinates]);
    std::swap(roots[2], roots[variable::coordinates + 1]);
    return roots;
  }();
  const double position = (static_cast<double>(index) + 0.5) * steps[dimension];
  return position - std::floor(position);
}

Following::Following(const KernelLaunch& given) : launch(given) {
  scopes_[none];
  for (OpId id = 0; id < program.size(); id = program.after(id)) {
    if (is_scope(program.ops[id].code)) scopes_[id].formula = translator_.runs_of(id);
    if (touches_memory(program.ops[id].code)) accesses_[id] = translator_.access(id);
  }
  choose_roles();
  for (std::size_t guess = 0; guess < guesses.size(); ++guess) choose_scale(guess);
  evaluate.forget(false);
  sample(
      std::clamp(samples_in_all / static_cast<int>(scopes_.size() + accesses_.size()), fewest_samples, usual_samples));
  add_exceptions();
  require_end();
}

void Following::require_end() const {
  if (const auto line = evaluate.endless_line()) {
    refuse_at(
        program.file, *line,
        "with these arguments the loop does not end within 2^31 steps, or 65,536 if each rests on the one before; "
        "check its bounds and its step");
  }
}

// A small grid is taken whole, and a large one evenly.
void Following::sample(int count) {
  const Count programs = launch.programs();
  const Count taken = programs <= Count{2} * count ? round_up(count, programs) : count;
  std::vector<Sample>& samples = scopes_[none].samples;
  samples.assign(1, {});
  for (Count index = 0; index < taken; ++index) {
    const double share = (static_cast<double>(index) + evenly(index, 0)) / static_cast<double>(taken);
    samples.push_back({program_at(std::min(static_cast<Count>(share * programs), programs - 1), launch), 1.0 / taken});
  }
  samples.push_back({program_at(programs - 1, launch)});
  sample_scopes();
}

// One program can have a loop that outlasts all the others', or take a branch that no other takes.
void Following::add_exceptions() {
  std::vector<Sample>& samples = scopes_[none].samples;
  const std::size_t usual = samples.size();
  const Count programs = launch.programs();
  if (programs <= std::ssize(samples)) return;
  Evaluator scan(graph, launch.arguments, guesses);
  for (const auto& [id, scope] : scopes_) {
    if (id == none) continue;
    const Node& node = graph[scope.formula];
    const bool may_hide = node.by_data != 0 || (scope.samples.empty() && !around(id).samples.empty());
    if (!may_hide || node.guesses != 0 || node.variables == 0 || node.variables >= only(variable::counters)) continue;
    Count most = 2 * scope.longest;
    std::optional<Point> found;
    for (Count index = 0; index < std::min(programs, most_scanned) && !scan.is_spent(); ++index) {
      scan.move_to(program_at(index, launch));
      if (const Count count = scan(scope.formula); count > most) std::tie(most, found) = std::pair(count, scan.point());
    }
    if (found && std::ranges::count(samples, *found, &Sample::point) == 0)
      samples.insert(samples.end() - 1, {*found, 1.0 / programs});
  }
  if (samples.size() > usual) sample_scopes();
}

void Following::sample_scopes() {
  for (auto& [id, scope] : scopes_) {
    if (id != none) scope = sampled(id, scope.formula);
  }
}

ScopeRuns Following::sampled(OpId id, Expr formula) {
  const ScopeRuns& outer = around(id);
  ScopeRuns scope{.formula = formula, .runs = 0, .longest = 0};
  double entered = 0;
  for (std::size_t index = 0; index < outer.samples.size(); ++index) {
    Sample sample = outer.samples[index];
    evaluate.move_to(sample.point);
    const Count count = evaluate(formula);
    if (count <= 0) continue;
    entered += sample.weight;
    scope.counts.emplace_back(count, sample.weight);
    scope.runs += sample.weight *= count;
    scope.longest = std::max(scope.longest, count);
    if (is_loop(program.ops[id].code)) {
      const int counter = counter_of(id);
      const double share = sample.weight > 0 ? evenly(index, counter) : index == 0 ? 0 : 1;
      sample.point[counter] = std::min(static_cast<Count>(share * count), count - 1);
    }
    scope.samples.push_back(sample);
  }
  // What only the first or the last program does is done once.
  if (scope.runs == 0 && !scope.samples.empty()) {
    entered = 1.0 / launch.programs();
    scope.runs = scope.samples.front().weight = entered * scope.longest;
  }
  scope.mean = entered > 0 ? scope.runs / entered : 0;
  return scope;
}

const ArrayArgument* Following::array_at(Count address) const {
  const int argument = argument_at(address);
  return argument >= 0 && argument < std::ssize(launch.arguments) ? launch.arguments[argument].array() : nullptr;
}

}  // namespace tilecast::triton
