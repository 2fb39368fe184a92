#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iostream>
#include <map>

#include "cli/common_flags.hpp"
#include "cli/console.hpp"
#include "cli/database_flags.hpp"
#include "cli/picture_flags.hpp"
#include "cli/query_filter.hpp"
#include "cli/validation_text.hpp"
#include "model/errors.hpp"
#include "model/input/number.hpp"
#include "report/readable.hpp"
#include "report/text_table.hpp"
#include "store/merge.hpp"
#include "store/user_sql.hpp"
#include "validate/history.hpp"
#include "validate/stored_case.hpp"

namespace tilecast {
namespace {

constexpr std::array<std::string_view, 6> modes{"runs", "best", "summary", "compare", "sql", "merge"};
constexpr std::size_t rows_in_text = 50;

/// Where rows go, and how many.
struct Output {
  Format format = Format::text;
  std::size_t limit = 0;

  bool is_brief() const { return format == Format::text || format == Format::markdown; }

  /// The last rows, with a word about the others.
  template <typename Row>
  std::span<const Row> shown(const std::vector<Row>& rows) const {
    if (rows.size() > limit) {
      print_error(fmt::format("showing the last {} of {} rows; see --limit", limit, with_thousands(std::ssize(rows))));
    }
    return std::span(rows).last(std::min(limit, rows.size()));
  }

  void write(const std::vector<Record>& rows) const { write_records(format, std::cout, shown(rows)); }
};

Output output_of(const Arguments& arguments) {
  Output output{output_format(arguments)};
  output.limit = output.format == Format::text ? rows_in_text : max_count;
  if (const auto text = arguments.value("limit")) {
    const double limit = as_number(*text).value_or(0);
    if (limit < 1 || limit > max_count || limit != std::floor(limit))
      throw InputError("--limit takes a number of rows, from 1");
    output.limit = static_cast<std::size_t>(limit);
  }
  return output;
}

void check_modes(const Arguments& arguments) {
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

Record joined(Record first, const Record& second) {
  for (const auto& [name, value] : second.fields()) first.set(name, value);
  return first;
}

void list_runs(const Database& database, const Filter& filter, const Output& output) {
  std::vector<Record> rows;
  for (const auto& [run, hw, cases, measured, failed, figures] : find_runs(database, filter)) {
    Record& row = rows.emplace_back(record_of({{"run", run.id},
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
                                               {"arguments", run.arguments}}));
    if (output.is_brief()) continue;
    row = joined(row,
                 record_of({{"finished_at", run.finished_at}, {"gpu", run.gpu}, {"timing_method", run.timing_method}}));
    for (const auto& [name, version] : run.versions.fields()) row.set(name + "_version", version);
  }
  output.write(rows);
}

void list_figures(const Database& database, const Filter& filter, const Output& output) {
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
  if (rows.empty()) print_error("no stored case matches; 'tilecast query --runs' shows what there is");
  output.write(rows);
}

void list_cases(const Database& database, std::span<const Count> ids, const Output& output) {
  std::map<Count, Record> runs;
  const auto record = [&](const StoredCase& row) {
    if (output.is_brief()) {
      Record brief = joined(record_of({{"run", row.run_id}, {"hw", row.hw}}), brief_record(row));
      if (const Record whole = output_record(row); has_failed(whole)) brief.set("error", whole["error"]);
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

  // A table needs its columns first. Reading the rows twice keeps memory flat.
  Record every_field;
  if (output.format != Format::json) {
    read_cases(database, ids, [&](StoredCase&& row) { every_field = joined(std::move(every_field), record(row)); });
  }
  const std::vector<std::string> columns = columns_of({&every_field, 1});
  const auto writer = make_writer(output.format, std::cout, output.is_brief() ? columns : in_column_order(columns));
  read_cases(database, ids, [&](StoredCase&& row) { writer->write(record(row)); });
  writer->finish();
}

void summarise(const Database& database, const Filter& filter, const Output& output) {
  std::vector<Record> rows;
  for (const StoredAccuracy& each : stored_accuracy(database, filter)) {
    rows.push_back(record_of({{"hw", each.hw}, {"family", each.family}, {"tool_version", each.tool_version}}));
    append_accuracy(rows.back(), each.accuracy);
  }
  if (rows.empty())
    print_error("no matching case has both a prediction and a measurement; 'tilecast validate' stores both");
  output.write(rows);
}

Record change_record(const CaseChange& change, bool brief) {
  Record row = brief ? record_of({{"family", change.later.family}}) : case_fields(change.later);
  row = joined(row, record_of({{"a_us", {}}, {"b_us", {}}, {"change_pct", {}}}));
  if (change.before_us) row.set("a_us", *change.before_us);
  if (change.after_us) row.set("b_us", *change.after_us);
  if (change.before_us && change.after_us)
    row.set("change_pct", rounded_pct(error_pct(*change.after_us, *change.before_us)));
  if (brief) row.set("case", describe(change.later));
  return row;
}

ExitStatus compare(const Arguments& arguments, const Database& database, const Filter& filter, const Output& output) {
  const auto limit_pct = percent_flag(arguments, "fail_over");
  const Run before = find_run(database, arguments.values("compare").at(0));
  const Run after = find_run(database, arguments.values("compare").at(1));
  RunComparison comparison = compare_runs(database, before, after, filter);
  std::vector<CaseChange>& changes = comparison.changes;
  std::ranges::stable_sort(changes, {}, [](const CaseChange& change) {
    return change.before_us ? change.after_us.value_or(INFINITY) / *change.before_us : 0.0;
  });

  std::vector<Record> rows;
  ErrorTally tally;
  bool has_times = false;
  for (const CaseChange& change : changes) {
    rows.push_back(change_record(change, output.is_brief()));
    if (!change.before_us || !change.after_us) continue;
    tally.add(*change.after_us, *change.before_us);
    has_times = true;
  }
  const auto worse = std::ranges::count_if(
      changes, [&](const CaseChange& change) { return limit_pct && change.is_worse(*limit_pct); });
  const std::string miss = worse == 0 ? ""
                                      : fmt::format("{} cases take over {}% longer in run {}, or have begun to fail",
                                                    worse, *limit_pct, after.id);
  print_judged([&] { output.write(rows); }, miss);
  print_error(fmt::format("{} cases {} in both runs{}; {} only in run {} and {} only in run {}", changes.size(),
                          comparison.measured ? "measured" : "predicted",
                          has_times ? fmt::format(", mean change {:+.2f}%", tally.accuracy().bias_pct) : "",
                          comparison.only_before, before.id, comparison.only_after, after.id));
  if (worse == 0) return ExitStatus::success;
  print_error(miss);
  return ExitStatus::failure;
}

void run_sql(const Database& database, const std::string& sql, Format format) {
  std::unique_ptr<RecordWriter> writer;
  run_user_sql(database, sql, stored_option_names(), [&](const Record& row) {
    if (!writer) writer = make_writer(format, std::cout, columns_of({&row, 1}));
    writer->write(row);
  });
  writer ? writer->finish() : write_records(format, std::cout, {});
}

void merge_all(const Arguments& arguments, const Output& output) {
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

void draw_selection(const Arguments& arguments, const Database& database, Filter filter, Pictures& pictures) {
  for (const std::string& run : arguments.values("compare")) filter.runs.push_back(find_run(database, run).id);
  pictures.add_stored(database, filter, arguments.has("best"));
  pictures.add_history(database, filter);
  if (pictures.has_several_runs() && !arguments.has("best")) pictures.prefer("history");
}

ExitStatus run_query(const Arguments& arguments) {
  check_modes(arguments);
  const Output output = output_of(arguments);
  Pictures pictures("query", arguments);
  if (arguments.has("merge")) {
    merge_all(arguments, output);
    return ExitStatus::success;
  }
  const Database database(database_path(arguments), Database::Access::read);
  const Filter filter = query_filter(arguments, database);
  const bool empty = is_empty(database);
  if (empty) {
    print_error(
        fmt::format("{} has no results yet; fill it with 'tilecast validate' (on a GPU, or with --replay) or "
                    "'tilecast predict --save'",
                    database.path().string()));
  }
  ExitStatus status = ExitStatus::success;
  if (arguments.has("compare")) {
    status = compare(arguments, database, filter, output);
  } else if (const auto sql = arguments.value("sql")) {
    run_sql(database, *sql, output.format);
  } else if (empty) {
    output.write({});
  } else if (arguments.has("runs")) {
    list_runs(database, filter, output);
  } else if (arguments.has("summary")) {
    summarise(database, filter, output);
  } else if (const auto ids = (arguments.has("best") ? find_fastest : find_cases)(database, filter); !ids.empty()) {
    list_cases(database, output.shown(ids), output);
  } else if (arguments.has("best")) {
    print_error("no matching case has been measured; --best never goes by predictions");
    output.write({});
  } else {
    list_figures(database, filter, output);
  }
  if (pictures.wanted() && !empty) draw_selection(arguments, database, filter, pictures);
  return pictures.finish(status);
}

}  // namespace

Command query_command() {
  using enum Flag::Takes;
  std::vector<Flag> flags{
      {"runs", "", "list runs instead of cases", nothing},
      {"best", "", "the fastest measurement of each problem on each GPU", nothing},
      {"summary", "", "the error of the predictions, by GPU, family and tool version", nothing},
      {"compare", "RUN_A RUN_B", "how each case's time changed between two runs, given by number or tag", two},
      {"fail_over", "PCT", "with --compare: exit with status 1 if a case got slower by more than this"},
      {"sql", "SELECT", "run one statement that only reads; the view 'results' has a row for each case"},
      {"merge", "OTHER.db", "add what another database has and this one lacks; may be repeated", many},
      {"limit", "N", fmt::format("show only the last N rows (default {} in text, else all)", rows_in_text)},
      db_flag(),
      format_flag(),
  };
  std::ranges::move(filter_flags(), std::back_inserter(flags));
  return {.name = "query",
          .summary = "Search the stored predictions and measurements",
          .usage = "[OPTIONS]",
          .flags = with_picture_flags(flags),
          .examples = {"tilecast query --runs", "tilecast query --kernel gemm --hw h100 --since 2026-12-01 --best",
                       "tilecast query --sql 'SELECT family, count(*) FROM results GROUP BY family'"},
          .run = run_query};
}

}  // namespace tilecast
