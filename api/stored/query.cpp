#include "api/stored/query.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "api/stored/query_compare.hpp"
#include "api/stored/query_filter.hpp"
#include "api/stored/run_arguments.hpp"
#include "base/errors.hpp"
#include "base/records/result.hpp"
#include "report/whole_file.hpp"
#include "store/merge.hpp"
#include "store/user_sql.hpp"
#include "validate/history.hpp"
#include "validate/stored_case.hpp"

namespace tilecast {
namespace {

constexpr std::array<std::string_view, 6> modes{"runs", "best", "summary", "compare", "sql", "merge"};

Record run_record(const RunOverview& overview, bool brief) {
  const auto& [run, hw, cases, measured, failed, figures] = overview;
  Record row = record_of({{"run", run.id},
                          {"started_at", run.started_at},
                          {"command", run.command},
                          {"tag", run.tag},
                          {"hw", fmt::format("{}", fmt::join(hw, ","))},
                          {"cases", cases},
                          {"measured", measured},
                          {"failed", failed},
                          {"figures", figures},
                          {"status", run.finished_at.empty() ? "unfinished" : "finished"},
                          {"tool_version", run.tool_version},
                          {"arguments", run.arguments}});
  if (brief) return row;
  row = joined(row,
               record_of({{"finished_at", run.finished_at}, {"gpu", run.gpu}, {"timing_method", run.timing_method}}));
  for (const auto& [name, version] : run.versions.fields()) row.set(name + "_version", version);
  return row;
}

void list_runs(const Database& database, const Filter& filter, const QueryOutput& output) {
  const std::vector<RunOverview> runs = find_runs(database, filter);
  const std::span<const RunOverview> shown = output.shown(runs);
  output.stream({[&](const QueryTable::Visit& visit) {
    for (const RunOverview& overview : shown) visit(run_record(overview, output.is_brief()));
  }});
}

void list_figures(const Database& database, const Filter& filter, const QueryOutput& output) {
  std::vector<Record> rows;
  for (const RunOverview& overview : find_runs(database, filter)) {
    for (const Figure& figure :
         overview.figures > 0 ? read_figures(database, overview.run.id) : std::vector<Figure>{}) {
      rows.push_back(record_of({{"run", overview.run.id},
                                {"hw", overview.hw.front()},
                                {"name", figure.name},
                                {"unit", figure.unit},
                                {"measured", figure.measured},
                                {"datasheet", {}}}));
      if (figure.datasheet) rows.back().set("datasheet", *figure.datasheet);
    }
  }
  if (rows.empty()) output.messages().note("no stored case matches; 'tilecast query --runs' shows what there is");
  output.write(rows);
}

void list_cases(const Database& database, std::span<const Count> ids, const QueryOutput& output) {
  std::map<Count, Record> runs;
  const auto record = [&](const StoredCase& row) {
    if (output.is_brief()) {
      Record brief = joined(record_of({{"run", row.run_id}, {"hw", row.hw}}), brief_record(row));
      if (const Record whole = output_record(row); has_failed(whole))
        brief.set(field_name(&Result::error), whole[field_name(&Result::error)]);
      return brief;
    }
    const auto [found, is_new] = runs.try_emplace(row.run_id);
    if (is_new) {
      const Run run = find_run(database, std::to_string(row.run_id));
      found->second = record_of(
          {{"run", run.id}, {"started_at", run.started_at}, {"tag", run.tag}, {"tool_version", run.tool_version}});
    }
    return joined(output_record(row), found->second);
  };
  const auto rows = [&](const QueryTable::Visit& visit) {
    read_cases(database, ids, [&](StoredCase&& row) { visit(record(row)); });
  };
  output.stream({rows, output.is_brief() ? nullptr : in_column_order});
}

void summarise(const Database& database, const Filter& filter, const QueryOutput& output) {
  std::vector<Record> rows;
  for (const StoredAccuracy& each : stored_accuracy(database, filter)) {
    rows.push_back(record_of({{"hw", each.hw}, {"family", each.family}, {"tool_version", each.tool_version}}));
    append_accuracy(rows.back(), each.accuracy);
  }
  if (rows.empty())
    output.messages().note("no matching case has both a prediction and a measurement; 'tilecast validate' stores both");
  output.write(rows);
}

void run_sql(const Database& database, const std::string& sql, const QueryOutput& output) {
  const auto rows = [&](const QueryTable::Visit& visit) { run_user_sql(database, sql, stored_option_names(), visit); };
  output.stream({.rows = rows, .uniform = true});
}

void merge_all(const Arguments& arguments, const QueryOutput& output) {
  std::vector<Record> rows;
  for (const std::string& path : arguments.values("merge")) {
    const Database source(path, Database::Access::read);
    Database target(database_path(arguments), Database::Access::write);
    const Merged added = merge(target, source);
    rows.push_back(record_of({{"from", path},
                              {"new_runs", added.runs},
                              {"new_cases", added.cases},
                              {"new_measurements", added.measurements}}));
  }
  output.write(rows);
}

void write_stored_plan(const Database& database, const Filter& filter, const std::string& path) {
  std::set<std::string> ids;
  read_cases(database, find_cases(database, filter), [&](StoredCase&& row) {
    if (row.plan_id() != Value()) ids.insert(cell_text(row.plan_id()));
  });
  if (ids.empty())
    throw InputError(
        "--emit-plan: no matching case has a plan; 'tilecast predict --save' stores that of --plan or --launch");
  if (ids.size() > 1) {
    throw InputError(fmt::format(
        "--emit-plan: the matching cases have {} plans; choose one with --run, --hw, --plan-id or --launch-number",
        ids.size()));
  }
  write_whole_file(path, read_stored_plan(database, *ids.begin()));
}

void draw_selection(const Arguments& arguments, const Database& database, Filter filter, Gallery& gallery) {
  for (const std::string& run : arguments.values("compare")) filter.runs.push_back(find_run(database, run).id);
  gallery.add_stored(database, filter, arguments.has("best"));
  gallery.add_history(database, filter);
  if (gallery.has_several_runs() && !arguments.has("best")) gallery.prefer("history");
}

}  // namespace

void check_query_modes(const Arguments& arguments) {
  std::vector<std::string> chosen;
  for (const std::string_view mode : modes) {
    if (arguments.has(mode)) chosen.push_back(flag_name(mode));
  }
  if (chosen.size() > 1) throw InputError(fmt::format("{} do not go together; choose one", fmt::join(chosen, " and ")));
  if (arguments.has("fail_over") && !arguments.has("compare"))
    throw InputError("--fail-over needs --compare RUN_A RUN_B");
  if (arguments.has("compare") && arguments.has("run"))
    throw InputError("--compare names its runs, so leave --run out");
  if (!arguments.has("sql") && !arguments.has("merge")) return;
  for (const auto& [name, text] : arguments.flags) {
    if (flag_name(name) != chosen.front() && name != "db" && name != "format") {
      throw InputError(fmt::format("{} has no effect on {}", flag_name(name), chosen.front()));
    }
  }
}

ExitStatus answer_query(const Arguments& arguments, const QueryOutput& output, Gallery* gallery) {
  if (arguments.has("merge")) {
    merge_all(arguments, output);
    return ExitStatus::success;
  }
  const Database database(database_path(arguments), Database::Access::read);
  const Filter filter = query_filter(arguments, database);
  const bool empty = is_empty(database);
  if (empty) {
    output.messages().note(
        fmt::format("{} has no results yet; fill it with 'tilecast validate' (on a GPU, or with --replay) or "
                    "'tilecast predict --save'",
                    database.path().string()));
  }
  if (const auto path = arguments.value("emit_plan")) write_stored_plan(database, filter, *path);
  ExitStatus status = ExitStatus::success;
  if (arguments.has("compare")) {
    status = answer_comparison(arguments, database, filter, output);
  } else if (const auto sql = arguments.value("sql")) {
    run_sql(database, *sql, output);
  } else if (empty) {
    output.write({});
  } else if (arguments.has("runs")) {
    list_runs(database, filter, output);
  } else if (arguments.has("summary")) {
    summarise(database, filter, output);
  } else if (const auto ids = (arguments.has("best") ? find_fastest : find_cases)(database, filter); !ids.empty()) {
    list_cases(database, output.shown(ids), output);
  } else if (arguments.has("best")) {
    output.messages().note("no matching case has been measured; --best never goes by predictions");
    output.write({});
  } else {
    list_figures(database, filter, output);
  }
  if (gallery != nullptr && !empty) draw_selection(arguments, database, filter, *gallery);
  return status;
}

}  // namespace tilecast
