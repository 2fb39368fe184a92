#include "fit/launch_counts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/table/case_table.hpp"
#include "base/errors.hpp"
#include "base/input/controls.hpp"
#include "base/input/number.hpp"
#include "model/cost/costs.hpp"
#include "model/cost/instructions.hpp"
#include "model/plan/array_types.hpp"
#include "model/plan/requests.hpp"
#include "model/plan/steps.hpp"
#include "ops/implementations.hpp"

namespace tilecast {
namespace {

double count_in(const TableRow& row, std::string_view column, double least = 0) {
  const auto count = as_number(cell_text(row.extras[column]));
  if (!count || *count < least) throw InputError(fmt::format("{} must be a number from {} on", column, least));
  return *count;
}

void add_counted_row(const TableRow& row, std::vector<CountedCase>& cases) {
  if (!row.error.empty()) throw InputError(row.error);
  const double place = count_in(row, "seen_launch");
  if (place == 0) cases.push_back({row.where, make_case(row.cells)});
  if (cases.empty() || place != cases.back().launches.size())
    throw InputError("seen_launch must count a case's rows from 0");
  cases.back().launches.push_back(
      {without_controls(cell_text(row.extras["seen_name"])),
       {count_in(row, "seen_fma"), count_in(row, "seen_alu"), count_in(row, "seen_instructions", 1)},
       count_in(row, "seen_l2_to_sm_bytes"),
       static_cast<int>(count_in(row, "seen_threads"))});
}

/// For all the warps of a role. The copy engine's requests are in the work of the thread that makes them.
double access_instructions(const Plan& plan, const std::vector<Access>& accesses) {
  double sum = 0;
  for (const Access& access : accesses) {
    if (access.instruction == AccessInstruction::tma) continue;
    const Array& array = *std::ranges::find(plan.arrays, access.array, &Array::name);
    sum += requests_of(access, array, facts(stored_type(array.dtype).value()).bits).issued;
  }
  return sum;
}

void add_executed(const Plan& plan, const std::vector<Action>& actions, double passes, double warps, Executed& sum) {
  for (const Action& action : actions) {
    const double runs = passes * action.repeat;
    const Work& work = action.work;
    const bool scalar_matrix = work.matrix && work.matrix->instruction == MatrixInstruction::fma;
    const bool on_fma_pipe = scalar_matrix && work.matrix->dtype != "fp64";
    sum.fma += runs * warps * (work.fma + (on_fma_pipe ? work.matrix->count : 0));
    sum.alu += runs * warps * work.alu;
    sum.all += runs * (warps * issued_instructions(work) + access_instructions(plan, action.loads) +
                       access_instructions(plan, action.stores));
    add_executed(plan, action.actions, runs, warps, sum);
  }
}

Bytes bytes_from_l2(const PricedPlan& plan, const PricedLaunch& launch, const Hardware& hardware) {
  const Placement placement = place(launch, hardware);
  const L2Traffic traffic = estimate_l2_traffic(launch, placement, CacheRules(plan, hardware, Cache::cold));
  return totals(cost_launch(launch, placement, traffic, hardware)).l2_to_sm;
}

}  // namespace

std::vector<CountedCase> read_counted_cases(const std::string& path) {
  std::vector<CountedCase> cases;
  CaseTable table(path);
  while (const auto row = table.next()) {
    try {
      add_counted_row(*row, cases);
    } catch (const InputError& error) {
      throw InputError(row->where + ": " + error.what());
    }
  }
  return cases;
}

std::optional<PricedPlan> counted_plan(const CountedCase& counted, const Hardware& hardware,
                                       const FittedConstants& constants) {
  Lowered lowered = lower_without_advice(counted.request, hardware, constants);
  auto* plan = std::get_if<PricedPlan>(&lowered);
  if (plan == nullptr) return std::nullopt;
  if (!plan->family.empty() &&
      !std::ranges::equal(
          plan->launches, counted.launches, {}, [](const PricedLaunch& launch) { return launch.block.threads; },
          &CountedLaunch::threads))
    return std::nullopt;
  if (plan->launches.size() != counted.launches.size()) {
    throw InputError(fmt::format("{}: the plan has {} launches, but {} were counted", counted.where,
                                 plan->launches.size(), counted.launches.size()));
  }
  return std::move(*plan);
}

Executed executed_by(const Plan& plan, const Launch& launch) {
  const TileGrid grid = tile_grid_of(launch.grid);
  const auto tiles = static_cast<double>(grid.tiles());
  const double steps = tiles * classify(grid).mean_steps;
  Executed sum;
  for (const Role& role : launch.roles) {
    const int warps = role.warps * role.copies;
    add_executed(plan, role.prologue, tiles, warps, sum);
    add_executed(plan, role.loop, steps, warps, sum);
    add_executed(plan, role.epilogue, tiles, warps, sum);
  }
  return sum;
}

std::vector<CountErrors> count_errors(std::span<const CountedCase> cases, const Hardware& hardware,
                                      const FittedConstants& constants) {
  std::map<std::string, CountErrors> sums;
  for (const CountedCase& counted : cases) {
    const auto plan = counted_plan(counted, hardware, constants);
    for (std::size_t index = 0; plan && index < counted.launches.size(); ++index) {
      const CountedLaunch& seen = counted.launches[index];
      CountErrors& sum =
          sums[plan->family.empty() ? seen.kernel
                                    : fmt::format("{} {}", plan->family, plan->facts->launches[index].name)];
      ++sum.launches;
      sum.instructions += std::abs(executed_by(*plan->facts, plan->facts->launches[index]).all / seen.executed.all - 1);
      const Bytes missed = bytes_from_l2(*plan, plan->launches[index], hardware) - seen.l2_to_sm;
      sum.l2_bytes += std::abs(missed) / std::max<Bytes>(seen.l2_to_sm, sector_bytes);
    }
  }
  std::vector<CountErrors> means;
  means.reserve(sums.size());
  for (const auto& [kernel, sum] : sums)
    means.push_back({kernel, sum.launches, 100 * sum.instructions / sum.launches, 100 * sum.l2_bytes / sum.launches});
  return means;
}

}  // namespace tilecast
