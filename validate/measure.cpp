#include "validate/measure.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/records/result.hpp"
#include "store/query.hpp"
#include "store/record_json.hpp"
#include "store/write.hpp"
#include "validate/counters.hpp"
#include "validate/stored_case.hpp"

namespace tilecast {
namespace {

using Rows = std::vector<StoredCase*>;

/// A case has this long, and as long as many of its calls should take, before its runner counts as hung.
constexpr Seconds least_time_limit{60};
constexpr double calls_in_time_limit = 100;

constexpr std::size_t cases_for_each_profiler = 64;

template <typename Wanted>
Rows rows_for(RunnerKind kind, std::span<StoredCase> cases, Wanted wanted) {
  Rows rows;
  for (StoredCase& row : cases) {
    if (runner_for(row) == kind && wanted(row)) rows.push_back(&row);
  }
  return rows;
}

bool is_pending(const StoredCase& row) { return !row.measurement; }

bool lacks_counters(const StoredCase& row) {
  return row.measurement && !has_failed(*row.measurement) && !number_in(*row.measurement, "measured_dram_read_bytes");
}

/// The runner that is already started goes first, because PyTorch takes seconds to start.
std::array<RunnerKind, 2> in_order_of_use(const Rig& rig) {
  return {rig.in_use(), rig.in_use() == RunnerKind::cuda ? RunnerKind::torch : RunnerKind::cuda};
}

Seconds time_limit(const StoredCase& row) {
  const double predicted_us = number_in(row.prediction.value_or(Record{}), field_name(&Result::time_us)).value_or(0);
  return least_time_limit + Seconds{calls_in_time_limit * predicted_us / 1e6};
}

bool same_case(const StoredCase& first, const StoredCase& second) {
  return to_canonical_json(case_fields(first)) == to_canonical_json(case_fields(second));
}

void count_batch(Database& database, const Runner& runner, std::span<StoredCase* const> rows,
                 const Observer& observer) {
  std::vector<ProfiledCase> requests;
  for (const StoredCase* row : rows) {
    const double launches = number_in(*row->measurement, "seen_launches").value_or(1);
    const double copies = number_in(*row->measurement, "seen_memsets").value_or(0);
    requests.push_back({case_fields(*row), static_cast<Count>(launches - copies), time_limit(*row)});
  }
  const std::vector<Record> counted = read_counters(runner.program(), requests);
  for (std::size_t index = 0; index < rows.size(); ++index) {
    StoredCase& row = *rows[index];
    if (has_failed(counted[index])) {
      observer.warn(fmt::format("no counters for {} {}: {}", row.family, describe(row),
                                cell_text(counted[index][field_name(&Result::error)])));
      continue;
    }
    for (const auto& [name, value] : counted[index].fields()) row.measurement->set(name, value);
    set_measurement(database, row.id, *row.measurement);
  }
}

}  // namespace

void check_runners(Rig& rig, std::vector<StoredCase>& cases, IfUnmeasurable action, const Observer& observer) {
  for (const RunnerKind kind : {RunnerKind::cuda, RunnerKind::torch}) {
    const Rows rows = rows_for(kind, cases, is_pending);
    const auto obstacle = rows.empty() ? std::nullopt : rig.obstacle(kind);
    if (!obstacle) continue;
    if (std::ssize(rows) == std::ranges::count_if(cases, is_pending)) {
      throw NoGpuError(fmt::format("{} cannot be measured here ({}); 'tilecast validate --replay' compares recordings",
                                   rows.front()->impl, *obstacle));
    }
    observer.warn(fmt::format("{} cases cannot be measured here: {}", rows.size(), *obstacle));
    if (action == IfUnmeasurable::drop) {
      std::erase_if(cases, [&](const StoredCase& row) { return is_pending(row) && runner_for(row) == kind; });
    }
  }
}

void measure_cases(Database& database, Rig& rig, std::span<StoredCase> cases, const Observer& observer) {
  Count done = std::ssize(cases) - std::ranges::count_if(cases, is_pending);
  for (const RunnerKind kind : in_order_of_use(rig)) {
    Rows rows = rows_for(kind, cases, is_pending);
    if (rows.empty()) continue;
    std::ranges::stable_partition(rows,
                                  [](const StoredCase* row) { return row->problem["load"] != Value{"sustained"}; });
    const auto obstacle = rig.obstacle(kind);
    Runner& runner = rig.use(kind);
    if (!obstacle) {
      observer.progress("compiling", done, std::ssize(cases));
      std::vector<Record> requests;
      for (const StoredCase* row : rows) requests.push_back(case_fields(*row));
      runner.prepare(requests, [&](Count compiled, Count all) {
        observer.progress(all == 0 ? "compiling" : fmt::format("compiling: {} of {} kernels", compiled, all), done,
                          std::ssize(cases));
      });
    }
    for (StoredCase* row : rows) {
      observer.progress("measuring " + row->family, done++, std::ssize(cases));
      row->measurement = obstacle ? failure(*obstacle) : runner.measure(case_fields(*row), time_limit(*row));
      set_measurement(database, row->id, *row->measurement);
    }
  }
}

void count_traffic(Database& database, Rig& rig, std::span<StoredCase> cases, const Observer& observer) try {
  const Count total = std::ranges::count_if(cases, lacks_counters);
  Count done = 0;
  for (const RunnerKind kind : in_order_of_use(rig)) {
    Runner& runner = rig.use(kind);
    runner.stop();  // the profiler starts its own
    for (const char* cache : {"cold", "warm"}) {
      const Rows rows = rows_for(kind, cases, [&](const StoredCase& row) {
        return lacks_counters(row) &&
               (row.problem["cache"] == Value{"warm"} ? "warm" : "cold") == std::string_view(cache);
      });
      for (std::size_t first = 0; first < rows.size(); first += cases_for_each_profiler) {
        const auto batch = std::span(rows).subspan(first, std::min(cases_for_each_profiler, rows.size() - first));
        observer.progress("reading counters", done, total);
        count_batch(database, runner, batch, observer);
        done += std::ssize(batch);
      }
    }
  }
} catch (const NoCountersError& error) {
  observer.warn(fmt::format("--counters: {}; the times are stored without them", error.what()));
}

std::optional<Run> run_to_resume(const Database& database, const Device& device, std::span<const StoredCase> wanted) {
  for (const Run& run : unfinished_runs(database, "validate")) {
    if (run.gpu != device.name) continue;
    const std::vector<StoredCase> cases = read_run(database, run.id);
    if (wanted.empty() ? !cases.empty() : std::ranges::equal(cases, wanted, same_case)) return run;
  }
  return std::nullopt;
}

}  // namespace tilecast
