#include "validate/history.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "model/errors.hpp"
#include "store/record_json.hpp"

namespace tilecast {
namespace {

std::optional<double> time_of(const StoredCase& row, bool measured) {
  const double* time_us =
      std::get_if<double>(measured ? &(*row.measurement)["measured_us"] : &(*row.prediction)["time_us"]);
  return time_us == nullptr ? std::nullopt : std::optional(*time_us);
}

std::string identity(const StoredCase& row) {
  return fmt::format("{} {} {}{}", row.kernel, row.impl, to_canonical_json(row.problem),
                     to_canonical_json(row.schedule));
}

}  // namespace

std::vector<StoredAccuracy> stored_accuracy(const Database& database, const Filter& filter) {
  using Families = std::map<std::string, ErrorTally, std::less<>>;
  std::vector<std::string> versions;
  std::map<std::pair<std::string, std::size_t>, Families> by_gpu_and_version;
  std::map<std::pair<Count, Count>, Families*> by_run_and_spec;
  const auto families_of = [&](const TimePair& pair) -> Families& {
    Families*& families = by_run_and_spec[{pair.run_id, pair.spec_id}];
    if (families == nullptr) {
      const std::string version = find_run(database, std::to_string(pair.run_id)).tool_version;
      const std::size_t place = std::ranges::find(versions, version) - versions.begin();
      if (place == versions.size()) versions.push_back(version);
      families = &by_gpu_and_version[{read_spec(database, pair.spec_id).hw, place}];
    }
    return *families;
  };
  visit_time_pairs(database, filter, [&](const TimePair& pair) {
    Families& families = families_of(pair);
    auto family = families.find(pair.family);
    if (family == families.end()) family = families.try_emplace(std::string(pair.family)).first;
    family->second.add_time(pair.time_us, pair.measured_us, pair.roofline_us, pair.in_range);
  });

  std::vector<StoredAccuracy> rows;
  for (const auto& [key, families] : by_gpu_and_version) {
    for (const auto& [family, tally] : families)
      rows.push_back({key.first, family, versions[key.second], tally.accuracy()});
  }
  std::ranges::stable_sort(rows, {}, [](const StoredAccuracy& row) { return std::tie(row.hw, row.family); });
  return rows;
}

bool CaseChange::is_worse(double limit_pct) const {
  return before_us && (!after_us || error_pct(*after_us, *before_us) > limit_pct);
}

RunComparison compare_runs(const Database& database, const Run& before, const Run& after, Filter filter) {
  RunComparison comparison{.measured = !before.gpu.empty()};
  if (comparison.measured == after.gpu.empty()) {
    throw InputError(fmt::format("run {} holds measurements and run {} only predictions; compare two of one kind",
                                 comparison.measured ? before.id : after.id,
                                 comparison.measured ? after.id : before.id));
  }
  const auto visit_run = [&](const Run& run, const auto& visit) {
    filter.runs = {run.id};
    read_cases(database, find_cases(database, filter), [&](StoredCase&& row) {
      if (comparison.measured ? row.measurement : row.prediction) visit(std::move(row));
    });
  };

  // A case that a run holds several times, say for several GPUs, pairs with its like in order.
  std::multimap<std::string, std::optional<double>> earlier;
  visit_run(before, [&](StoredCase&& row) { earlier.emplace(identity(row), time_of(row, comparison.measured)); });
  visit_run(after, [&](StoredCase&& row) {
    const auto [match, end] = earlier.equal_range(identity(row));
    if (match == end) {
      ++comparison.only_after;
      return;
    }
    const std::optional<double> after_us = time_of(row, comparison.measured);
    comparison.changes.push_back({std::move(row), match->second, after_us});
    earlier.erase(match);
  });
  comparison.only_before = std::ssize(earlier);
  if (comparison.changes.empty()) {
    throw InputError(
        fmt::format("runs {} and {} have no case in common; compare runs of the same suite and seed, or of "
                    "the same table",
                    before.id, after.id));
  }
  return comparison;
}

}  // namespace tilecast
