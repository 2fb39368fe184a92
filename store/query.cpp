#include "store/query.hpp"

#include <fmt/format.h>
#include <sqlite3.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <stdexcept>
#include <tuple>

#include "base/errors.hpp"
#include "store/record_json.hpp"
#include "store/selection.hpp"

namespace tilecast {
namespace {

constexpr std::size_t cases_for_each_lock = 1024;

constexpr std::string_view select_runs =
    "SELECT id, started_at, finished_at, command, arguments, tag, tool_version, gpu, versions, timing_method FROM "
    "runs ";

std::string_view text_of(const SQLite::Column& column) {
  const char* text = column.getText();
  return {text, static_cast<std::size_t>(column.getBytes())};
}

Record json_record(const SQLite::Column& column) {
  try {
    return from_json_object(text_of(column));
  } catch (const std::invalid_argument&) {
    throw SQLite::Exception(fmt::format("a row's '{}' is not a JSON object", column.getName()), SQLITE_CORRUPT);
  }
}

std::vector<Run> runs_of(SQLite::Statement& rows) {
  std::vector<Run> runs;
  while (rows.executeStep()) {
    const auto text = [&](const char* column) { return rows.getColumn(column).getString(); };
    runs.push_back({rows.getColumn("id").getInt64(), text("started_at"), text("finished_at"), text("command"),
                    text("arguments"), text("tag"), text("tool_version"), text("gpu"),
                    json_record(rows.getColumn("versions")), text("timing_method")});
  }
  return runs;
}

/// A case's row of `predictions` or `measurements`, with the fields that `details` has for it.
std::optional<Record> whole_record(SQLite::Statement& select, Count case_id, const SQLite::Column& details) {
  if (!bound(select, {case_id}).executeStep()) return std::nullopt;
  Record record;
  for (int column = 1; column < select.getColumnCount(); ++column) {
    if (!select.isColumnNull(column)) record.set(select.getColumnName(column), column_value(select.getColumn(column)));
  }
  const Record others = json_record(details);
  for (const auto& [name, value] : others.fields()) record.set(name, value);
  return record;
}

enum class Depth { question, whole };

std::vector<StoredCase> read_together(SQLite::Database& connection, std::span<const Count> ids, Depth depth) {
  const SQLite::Transaction snapshot(connection);
  SQLite::Statement row(
      connection,
      "SELECT run_id, spec_id, hw, kernel, impl, family, problem, schedule, given, predicted, measured "
      "FROM cases JOIN specs ON specs.id = spec_id JOIN details ON case_id = cases.id "
      "WHERE cases.id = ?");
  SQLite::Statement prediction(connection, "SELECT * FROM predictions WHERE case_id = ?");
  SQLite::Statement measurement(connection, "SELECT * FROM measurements WHERE case_id = ?");
  std::vector<StoredCase> cases;
  for (const Count id : ids) {
    if (!bound(row, {id}).executeStep()) throw SQLite::Exception("a case lacks its spec or details", SQLITE_CORRUPT);
    const auto text = [&](const char* column) { return row.getColumn(column).getString(); };
    cases.push_back({id, row.getColumn("run_id").getInt64(), row.getColumn("spec_id").getInt64(), text("hw"),
                     text("kernel"), text("impl"), text("family"), json_record(row.getColumn("problem")),
                     json_record(row.getColumn("schedule"))});
    if (depth == Depth::question) continue;
    cases.back().given = json_record(row.getColumn("given"));
    cases.back().prediction = whole_record(prediction, id, row.getColumn("predicted"));
    cases.back().measurement = whole_record(measurement, id, row.getColumn("measured"));
  }
  return cases;
}

void read_in_batches(const Database& database, std::span<const Count> ids, Depth depth,
                     const std::function<void(StoredCase&&)>& visit) {
  for (std::size_t first = 0; first < ids.size(); first += cases_for_each_lock) {
    const auto batch = ids.subspan(first, std::min(cases_for_each_lock, ids.size() - first));
    const auto read = [&](SQLite::Database& connection) { return read_together(connection, batch, depth); };
    for (StoredCase& row : with_faults_explained(database, read)) visit(std::move(row));
  }
}

void add_hw(RunOverview& overview, const std::string& hw) {
  if (std::ranges::find(overview.hw, hw) == overview.hw.end()) overview.hw.push_back(hw);
}

/// One text column of a small table, by id.
std::map<Count, std::string> names_by_id(SQLite::Database& connection, const char* select) {
  std::map<Count, std::string> names;
  SQLite::Statement rows(connection, select);
  while (rows.executeStep()) names[rows.getColumn(0).getInt64()] = rows.getColumn(1).getString();
  return names;
}

}  // namespace

bool is_empty(const Database& database) {
  return with_faults_explained(database, [](SQLite::Database& connection) {
    return connection.execAndGet("SELECT count(*) FROM runs").getInt64() == 0;
  });
}

std::vector<RunOverview> find_runs(const Database& database, const Filter& filter) {
  return with_faults_explained(database, [&](SQLite::Database& connection) {
    const SQLite::Transaction snapshot(connection);
    const Selection selection(connection, filter);
    auto runs = selection.prepare(std::string(select_runs) + "WHERE {runs}");
    std::map<Count, RunOverview> by_id;
    for (Run& run : runs_of(runs)) by_id[run.id].run = std::move(run);
    auto hw = names_by_id(connection, "SELECT id, hw FROM specs");

    auto cases = selection.prepare(
        "SELECT run_id, spec_id, case_id IS NOT NULL, error IS NOT NULL "
        "FROM cases LEFT JOIN measurements ON case_id = id WHERE {cases}");
    while (cases.executeStep()) {
      RunOverview& overview = by_id[cases.getColumn(0).getInt64()];
      add_hw(overview, hw[cases.getColumn(1).getInt64()]);
      ++overview.cases;
      (cases.getColumn(3).getInt() != 0 ? overview.failed : overview.measured) += cases.getColumn(2).getInt();
    }
    // Figures belong to no kernel, so that only the filters on runs and hardware can pass them.
    if (filter.kernels.empty() && filter.impls.empty() && filter.options.empty()) {
      auto figures = selection.prepare("SELECT run_id, spec_id FROM figures WHERE {cases}");
      while (figures.executeStep()) {
        RunOverview& overview = by_id[figures.getColumn(0).getInt64()];
        add_hw(overview, hw[figures.getColumn(1).getInt64()]);
        ++overview.figures;
      }
    }

    std::vector<RunOverview> found;
    for (auto& [id, overview] : by_id) {
      if (!selection.restricts_cases() || overview.cases + overview.figures > 0) found.push_back(std::move(overview));
    }
    std::ranges::stable_sort(found, {}, [](const RunOverview& overview) { return overview.run.started_at; });
    return found;
  });
}

std::vector<Run> unfinished_runs(const Database& database, const std::string& command) {
  return with_faults_explained(database, [&](SQLite::Database& connection) {
    SQLite::Statement rows(
        connection,
        std::string(select_runs) + "WHERE finished_at IS NULL AND command = ? ORDER BY started_at DESC, id DESC");
    return runs_of(bound(rows, {command}));
  });
}

Run find_run(const Database& database, const std::string& id_or_tag) {
  const auto runs = with_faults_explained(database, [&](SQLite::Database& connection) {
    SQLite::Statement rows(connection, std::string(select_runs) +
                                           "WHERE id = ?1 OR tag = ?1 ORDER BY id = ?1 DESC, started_at DESC, id DESC "
                                           "LIMIT 1");
    return runs_of(bound(rows, {id_or_tag}));
  });
  if (runs.empty()) {
    throw InputError(fmt::format("{} has no run with the number or tag '{}'; `tilecast query --runs` lists them",
                                 database.path().string(), id_or_tag));
  }
  return runs.front();
}

std::vector<Count> find_cases(const Database& database, const Filter& filter) {
  return with_faults_explained(database, [&](SQLite::Database& connection) {
    const Selection selection(connection, filter);
    auto rows = selection.prepare("SELECT id FROM cases WHERE {cases} ORDER BY run_id, position");
    std::vector<Count> ids;
    while (rows.executeStep()) ids.push_back(rows.getColumn(0).getInt64());
    return ids;
  });
}

std::vector<Count> find_fastest(const Database& database, const Filter& filter) {
  return with_faults_explained(database, [&](SQLite::Database& connection) {
    const SQLite::Transaction snapshot(connection);
    auto gpus = names_by_id(connection, "SELECT id, gpu FROM runs");
    const Selection selection(connection, filter);
    auto rows = selection.prepare(
        "SELECT id, run_id, kernel, problem, measured_us FROM cases CROSS JOIN measurements ON case_id = id "
        "WHERE measured_us IS NOT NULL AND {cases}");

    // Grouping by the text takes over a second for a million problems. Two of as many share a 64-bit hash once in
    // thirty million databases.
    struct Timing {
      std::size_t problem_hash;
      double time_us;
      Count id;
    };
    std::vector<Timing> timings;
    std::string problem;
    while (rows.executeStep()) {
      problem.assign(gpus[rows.getColumn(1).getInt64()]).append(text_of(rows.getColumn(2)));
      problem.append(text_of(rows.getColumn(3)));
      timings.push_back(
          {std::hash<std::string>{}(problem), rows.getColumn(4).getDouble(), rows.getColumn(0).getInt64()});
    }
    std::ranges::sort(timings, {}, [](const Timing& row) { return std::tuple(row.problem_hash, row.time_us, row.id); });
    std::vector<Count> ids;
    for (std::size_t at = 0; at < timings.size(); ++at) {
      if (at == 0 || timings[at].problem_hash != timings[at - 1].problem_hash) ids.push_back(timings[at].id);
    }
    std::ranges::sort(ids);
    return ids;
  });
}

void read_cases(const Database& database, std::span<const Count> ids, const std::function<void(StoredCase&&)>& visit) {
  read_in_batches(database, ids, Depth::whole, visit);
}

void read_questions(const Database& database, std::span<const Count> ids,
                    const std::function<void(StoredCase&&)>& visit) {
  read_in_batches(database, ids, Depth::question, visit);
}

std::vector<StoredCase> read_run(const Database& database, Count run_id) {
  std::vector<StoredCase> cases;
  read_cases(database, find_cases(database, {.runs = {run_id}}),
             [&](StoredCase&& row) { cases.push_back(std::move(row)); });
  return cases;
}

void visit_like_cases(const Database& database, const Filter& filter, std::array<Count, 2> runs, Times times,
                      const std::function<void(std::span<const CaseTime>, std::span<const CaseTime>)>& visit) {
  with_faults_explained(database, [&](SQLite::Database& connection) {
    const SQLite::Transaction snapshot(connection);
    auto hw = names_by_id(connection, "SELECT id, hw FROM specs");
    const auto select = [&](int side) {
      return fmt::format(
          "SELECT kernel || ' ' || impl || problem || schedule, {}, position, id, spec_id, {} "
          "FROM cases CROSS JOIN {} ON case_id = id WHERE run_id = {} AND {{cases}}",
          side, times == Times::measured ? "measured_us" : "time_us",
          times == Times::measured ? "measurements" : "predictions", runs.at(side));
    };
    const Selection selection(connection, filter);
    auto rows = selection.prepare(select(0) + " UNION ALL " + select(1) + " ORDER BY 1, 2, 3");

    std::string identity;
    std::array<std::vector<CaseTime>, 2> alike;
    const auto deliver = [&] {
      if (!identity.empty()) visit(alike[0], alike[1]);
      for (std::vector<CaseTime>& side : alike) side.clear();
    };
    while (rows.executeStep()) {
      if (const std::string_view next = text_of(rows.getColumn(0)); next != identity) {
        deliver();
        identity = next;
      }
      alike.at(rows.getColumn(1).getInt())
          .push_back({rows.getColumn(3).getInt64(), hw[rows.getColumn(4).getInt64()],
                      rows.isColumnNull(5) ? NAN : rows.getColumn(5).getDouble()});
    }
    deliver();
  });
}

void visit_time_pairs(const Database& database, const Filter& filter,
                      const std::function<void(const TimePair&)>& visit) {
  with_faults_explained(database, [&](SQLite::Database& connection) {
    const Selection selection(connection, filter);
    auto rows = selection.prepare(
        "SELECT run_id, spec_id, family, time_us, measured_us BETWEEN time_low_us AND time_high_us, roofline_us, "
        "measured_us FROM cases CROSS JOIN measurements m ON m.case_id = id CROSS JOIN predictions p ON p.case_id = id "
        "WHERE measured_us IS NOT NULL AND time_us IS NOT NULL AND {cases}");
    while (rows.executeStep()) {
      visit({rows.getColumn(0).getInt64(), rows.getColumn(1).getInt64(), text_of(rows.getColumn(2)),
             rows.getColumn(3).getDouble(), rows.getColumn(4).getInt() != 0, rows.getColumn(5).getDouble(),
             rows.getColumn(6).getDouble()});
    }
  });
}

StoredSpec read_spec(const Database& database, Count spec_id) {
  return with_faults_explained(database, [&](SQLite::Database& connection) {
    SQLite::Statement row(connection, "SELECT hw, spec FROM specs WHERE id = ?");
    if (!bound(row, {spec_id}).executeStep()) throw SQLite::Exception("a spec is missing", SQLITE_CORRUPT);
    return StoredSpec{row.getColumn(0).getString(), row.getColumn(1).getString()};
  });
}

std::string read_stored_plan(const Database& database, const std::string& id) {
  return with_faults_explained(database, [&](SQLite::Database& connection) {
    SQLite::Statement row(connection, "SELECT plan FROM plans WHERE id = ?");
    if (!bound(row, {id}).executeStep()) throw SQLite::Exception("a case lacks its plan", SQLITE_CORRUPT);
    return row.getColumn(0).getString();
  });
}

std::vector<Figure> read_figures(const Database& database, Count run_id) {
  return with_faults_explained(database, [&](SQLite::Database& connection) {
    SQLite::Statement rows(connection,
                           "SELECT name, unit, measured, datasheet FROM figures WHERE run_id = ? ORDER BY rowid");
    std::vector<Figure> figures;
    for (bound(rows, {run_id}); rows.executeStep();) {
      figures.push_back({rows.getColumn(0).getString(), rows.getColumn(1).getString(), rows.getColumn(2).getDouble(),
                         rows.isColumnNull(3) ? std::nullopt : std::optional(rows.getColumn(3).getDouble())});
    }
    return figures;
  });
}

}  // namespace tilecast
