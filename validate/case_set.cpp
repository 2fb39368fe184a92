#include "validate/case_set.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "analysis/answers.hpp"
#include "analysis/map_in_order.hpp"
#include "base/errors.hpp"
#include "base/input/number.hpp"
#include "base/input/text.hpp"
#include "base/records/result.hpp"
#include "ops/implementations.hpp"
#include "validate/runner.hpp"
#include "validate/stored_case.hpp"

namespace tilecast {
namespace {

/// Columns that `output_record` adds, and that a table made from its output therefore has.
constexpr std::array<std::string_view, 4> own_columns{"family", field_name(&Result::error_pct), "peer",
                                                      "share_of_peer"};

template <typename Next, typename Deliver>
void answer_each(Next next, Deliver deliver) {
  map_in_order(usable_cores(), next, [](SourcedCase& source) { return answer(std::move(source)); }, deliver);
}

void note_malformed(Remarks& remarks, const std::string& where, const std::string& cause) {
  ++remarks.malformed;
  if (remarks.first_malformed.size() < Remarks::malformed_kept)
    remarks.first_malformed.push_back(where.empty() ? cause : fmt::format("{}: {}", where, cause));
}

/// Whether a table's warning of unread columns lists only ours.
bool is_about_own_columns(std::string_view warning) {
  return std::ranges::all_of(split(warning.substr(warning.rfind(':') + 1), ','), [](std::string_view listed) {
    return std::ranges::any_of(own_columns, [&](std::string_view own) { return trim(listed) == quote(own); });
  });
}

/// The next case, without the columns of our own output.
std::optional<SourcedCase> next_case(CaseSource& source) {
  std::optional<SourcedCase> next = source.next();
  if (!next) return next;
  Record extras;
  for (const auto& [name, value] : next->extras.fields()) {
    if (std::ranges::count(own_columns, name) == 0) extras.set(name, value);
  }
  next->extras = std::move(extras);
  return next;
}

void finish_reading(CaseSource& source, const CaseQuery& query, bool had_cases, Remarks& remarks) {
  for (std::string& warning : source.take_warnings()) {
    if (!is_about_own_columns(warning)) remarks.warnings.push_back(std::move(warning));
  }
  if (!had_cases) throw InputError(fmt::format("{} has a header but no cases", query.table.value_or("")));
}

/// Why a row's observations give nothing to compare, or nothing.
std::string lack_of_measurement(const Record& observed) {
  std::string lack = "no measured_us";
  for (const auto& [name, value] : observed.fields()) {
    if (!name.starts_with("measured_")) continue;
    if (name == field_name(&Result::measured_us) || name.ends_with("_bytes") || name.starts_with("measured_blocks"))
      return "";
    lack = fmt::format("no measured_us; if {} is the time, give it that name and microseconds", quote(name));
  }
  return lack;
}

/// Why the case cannot be given to a runner, or nothing.
std::string obstacle(const StoredCase& row) {
  if (row.kernel == name(launch_kernel))
    return "no runner takes a launch; tilecast.triton.record measures it where it runs";
  if (row.impl.empty()) return cell_text((*row.prediction)[field_name(&Result::error)]);
  if (takes_schedule(row.impl) || row.schedule.fields().empty()) return "";
  return fmt::format("{} chooses its own schedule, and cannot be measured with a given {}", row.impl,
                     row.schedule.fields().front().name);
}

}  // namespace

bool FamilyFilter::keeps(const StoredCase& row) const {
  const auto has = [](const auto& list, const std::string& name) {
    return list.empty() || std::ranges::count(list, name) > 0;
  };
  return has(kernels, row.kernel) && has(impls, row.impl);
}

Shard parse_shard(std::string_view text) {
  const auto parts = split(text, '/');
  const bool two_numbers = parts.size() == 2 && as_number(parts[0]) && as_number(parts[1]);
  const Shard shard = two_numbers ? Shard{parse_count(parts[0]), parse_count(parts[1])} : Shard{0, 0};
  if (shard.index < 1 || shard.index > shard.count) {
    throw InputError(fmt::format("--shard takes I/N with I from 1 to N, as in 2/4, and not {}", quote(text)));
  }
  return shard;
}

std::vector<SourcedCase> read_all(const CaseQuery& query, Remarks& remarks) {
  CaseSource source(query);
  std::vector<SourcedCase> cases;
  while (auto next = next_case(source)) {
    if (std::max(std::ssize(cases) + 1, source.size().value_or(0)) > max_validated_cases) {
      throw InputError(fmt::format("validate measures at most {} cases at once; split them", max_validated_cases));
    }
    cases.push_back(std::move(*next));
  }
  finish_reading(source, query, !cases.empty(), remarks);
  return cases;
}

CaseSet cases_to_measure(std::vector<SourcedCase> cases, CaseOrigin origin, const std::shared_ptr<const Spec>& spec,
                         Remarks& remarks) {
  for (SourcedCase& source : cases) {
    if (source.spec) source.spec = spec;
  }
  CaseSet set{.spec = spec};
  auto rest = cases.begin();
  const auto next = [&] { return rest == cases.end() ? std::nullopt : std::optional(std::move(*rest++)); };
  answer_each(next, [&](const Answer& answer) {
    StoredCase& row = set.cases.emplace_back(stored_case(answer));
    row.hw = spec->hardware.name;
    const Record observed = take_observations(row);
    if (!answer.outcome && origin == CaseOrigin::typed) {
      note_malformed(remarks, answer.source.where, answer.source.error);
      row.measurement = failure(answer.source.error);
    } else if (std::string reason = obstacle(row); !reason.empty()) {
      row.measurement = failure(std::move(reason));
    }
    if (const auto before_us = number_in(observed, field_name(&Result::measured_us)))
      row.given.set("measured_before_us", *before_us);
  });
  return set;
}

void replay_table(const CaseQuery& query, const FamilyFilter& filter, Remarks& remarks,
                  const std::function<void(StoredCase, const std::shared_ptr<const Spec>&)>& deliver) {
  const bool has_launches = std::ranges::count(query.options, "launch", &Cell::name) > 0;
  if (has_launches && !filter.keeps({.kernel = std::string(name(launch_kernel)), .impl = "triton"})) return;
  CaseSource source(query);
  bool had_cases = false;
  // Predicting takes the time, so leave out first what is sure to be unwanted.
  const auto next_wanted = [&]() -> std::optional<SourcedCase> {
    while (auto next = next_case(source)) {
      had_cases = true;
      const StoredCase named{.kernel = std::string(name(next->request.problem.kernel)), .impl = next->request.impl};
      if (!next->spec || named.impl.empty() || filter.keeps(named)) return next;
    }
    return std::nullopt;
  };
  answer_each(next_wanted, [&](const Answer& answer) {
    StoredCase row = stored_case(answer);
    if (!filter.keeps(row)) return;
    Record measured = take_observations(row);
    const auto measured_us = number_in(measured, field_name(&Result::measured_us));
    if (!answer.outcome) {
      note_malformed(remarks, answer.source.where, answer.source.error);
    } else if (measured[field_name(&Result::measured_us)] != Value{} && measured_us.value_or(0) <= 0) {
      note_malformed(remarks, answer.source.where,
                     fmt::format("measured_us is {}, and must be a positive number",
                                 quote(cell_text(measured[field_name(&Result::measured_us)]))));
    } else if (const std::string lack = lack_of_measurement(measured); !lack.empty()) {
      ++remarks.skipped[lack];
    } else {
      row.measurement = std::move(measured);
      deliver(std::move(row), answer.source.spec);
    }
  });
  finish_reading(source, query, had_cases, remarks);
}

CaseQuery query_of_recording(const std::filesystem::path& file) {
  if (file.extension() != ".jsonl") return {.table = file.string()};
  return {.options = {{"kernel", std::string(name(launch_kernel))}, {"launch", file.string()}}};
}

std::vector<CaseQuery> recordings_in(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> tables;
  std::error_code missing;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder, missing)) {
    if (entry.path().extension() == ".csv" || entry.path().extension() == ".jsonl") tables.push_back(entry.path());
  }
  if (tables.empty()) {
    throw InputError(fmt::format("{} holds no recordings; name a table, as in --replay FILE", folder.string()));
  }
  std::ranges::sort(tables);
  std::vector<CaseQuery> queries;
  queries.reserve(tables.size());
  for (const auto& table : tables) {
    std::vector<Cell>& options = queries.emplace_back(query_of_recording(table)).options;
    options.insert(options.begin(), {"hw", table.parent_path().filename().string()});
  }
  return queries;
}

}  // namespace tilecast
