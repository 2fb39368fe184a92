#include "store/query.hpp"

#include <SQLiteCpp/SQLiteCpp.h>

#include "base/errors.hpp"
#include "store/merge.hpp"
#include "store/user_sql.hpp"
#include "tests/store/samples.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch.hpp"

namespace tilecast {
namespace {

using Ids = std::vector<Count>;

/// Cases 1 to 4 on an H100 in November, then 5 and 6 on an A100 in December.
struct TwoRuns {
  Scratch scratch;
  Database database{scratch.folder() / "results.db", Database::Access::write};

  TwoRuns() {
    StoredCase failed = gemm_case(512, 32, {});
    failed.measurement = record_of({{"error", "wrong result"}});
    add_run(database, {gemm_case(512, 64, 110), gemm_case(512, 128, 98), gemm_case(5120, 64, 900), failed}, "before");
    StoredCase attention = gemm_case(512, 64, {});
    attention.kernel = "flash_attn";
    attention.impl = "fa2";
    attention.problem = record_of({{"dtype", "fp16"}, {"head_dim", Count{512}}, {"epilogue", "bias"}});
    add_run(database, {gemm_case(512, 64, 200), attention}, "after", "a100");
    database.connection().exec(
        "UPDATE runs SET started_at = iif(id = 1, '2026-11-30T23:59:59Z', '2026-12-01T00:00:00Z')");
  }

  std::vector<Record> sql(const std::string& statement) const {
    std::vector<Record> rows;
    const std::vector<std::string_view> options{"m", "tile_m"};
    run_user_sql(database, statement, options, [&](const Record& row) { rows.push_back(row); });
    return rows;
  }
};

TEST_CASE_METHOD(TwoRuns, "each filter selects its cases, and filters combine") {
  CHECK(find_cases(database, {}) == Ids{1, 2, 3, 4, 5, 6});
  CHECK(find_cases(database, {.runs = {2}}) == Ids{5, 6});
  CHECK(find_cases(database, {.tags = {"before", "x' OR '1"}}) == Ids{1, 2, 3, 4});
  CHECK(find_cases(database, {.hardware = {"A100"}}) == Ids{5, 6});
  CHECK(find_cases(database, {.hardware = {"gpu a100"}}) == Ids{5, 6});
  CHECK(find_cases(database, {.kernels = {"flash_attn"}}) == Ids{6});
  CHECK(find_cases(database, {.tags = {"after"}, .impls = {"triton"}}) == Ids{5});
}

TEST_CASE_METHOD(TwoRuns, "both ends of a span of dates are included") {
  CHECK(find_cases(database, {.since = "2026-12-01"}) == Ids{5, 6});
  CHECK(find_cases(database, {.until = "2026-11-30"}) == Ids{1, 2, 3, 4});
  CHECK(find_cases(database, {.until = "2026-11-30T23:00"}).empty());
}

TEST_CASE_METHOD(TwoRuns, "an option matches by its whole name and its whole value") {
  CHECK(find_cases(database, {.options = {{"m", {Count{512}}}}}) == Ids{1, 2, 4, 5});
  CHECK(find_cases(database, {.options = {{"m", {Count{64}}}}}).empty());
  CHECK(find_cases(database, {.options = {{"dtype", {"fp16"}}}}) == Ids{6});
  CHECK(find_cases(database, {.options = {{"n", {Count{512}}}, {"tile_m", {Count{32}, Count{128}}}}}) == Ids{2, 4});
  CHECK(find_cases(database, {.options = {{"epilogue", {"none"}}}}) == Ids{1, 2, 3, 4, 5});
  CHECK(find_cases(database, {.options = {{"timer", {"device"}}}}) == find_cases(database, {}));
  CHECK(find_cases(database, {.options = {{"timer", {"graph"}}}}).empty());
}

TEST_CASE_METHOD(TwoRuns, "the fastest measurement is found for each problem on each GPU") {
  CHECK(find_fastest(database, {}) == Ids{2, 3, 5});
  CHECK(find_fastest(database, {.options = {{"tile_m", {Count{64}}}}}) == Ids{1, 3, 5});
}

TEST_CASE_METHOD(TwoRuns, "a problem stays itself when a later version adds an option that is none") {
  StoredCase later = gemm_case(512, 256, 90);
  later.problem = record_of(
      {{"m", Count{512}}, {"n", Count{512}}, {"k", Count{512}}, {"sparsity", "none"}, {"dtype", "bf16"}, {"new", {}}});
  add_run(database, {later});
  CHECK(find_fastest(database, {.hardware = {"h100"}}) == Ids{3, 7});
}

TEST_CASE_METHOD(TwoRuns, "only cases with both times are compared") {
  std::vector<std::pair<double, bool>> seen;
  visit_time_pairs(database, {}, [&](const TimePair& pair) {
    CHECK(pair.time_us == 100);
    CHECK(pair.roofline_us == 50);
    seen.emplace_back(pair.measured_us, pair.in_range);
  });
  CHECK(seen == decltype(seen){{110, false}, {98, true}, {900, false}, {200, false}});
}

TEST_CASE_METHOD(TwoRuns, "runs are listed with counts of their selected cases") {
  const auto runs = find_runs(database, {});
  REQUIRE(runs.size() == 2);
  CHECK(runs[0].hw == std::vector<std::string>{"h100"});
  CHECK(Ids{runs[0].cases, runs[0].measured, runs[0].failed} == Ids{4, 3, 1});
  CHECK(Ids{runs[1].cases, runs[1].measured, runs[1].failed} == Ids{2, 1, 0});
  const auto with_attention = find_runs(database, {.kernels = {"flash_attn"}});
  REQUIRE(with_attention.size() == 1);
  CHECK(with_attention[0].cases == 1);
}

TEST_CASE_METHOD(TwoRuns, "a run is named by its number or by its latest tag") {
  add_run(database, {}, "before");
  CHECK(find_run(database, "2").tag == "after");
  CHECK(find_run(database, "before").id == 3);
  CHECK_THROWS_WITH(find_run(database, "9"), mentions("--runs"));
}

TEST_CASE_METHOD(TwoRuns, "a calibration run keeps its figures beside the datasheet's") {
  const std::vector<Figure> figures{{"dram.bandwidth", "GB/s", 3050, 3350}, {"launch.floor", "us", 1.5, {}}};
  const Count run = begin_run(database, {.command = "calibrate"});
  add_figures(database, run, add_spec(database, "h200", "{}"), figures);
  CHECK(read_figures(database, run) == figures);
  CHECK(find_runs(database, {.hardware = {"h200"}}).at(0).figures == 2);

  Database other(scratch.folder() / "other.db", Database::Access::write);
  merge(other, database);
  merge(other, database);
  CHECK(read_figures(other, run) == figures);
}

TEST_CASE_METHOD(TwoRuns, "merging twice gives no duplicates") {
  Database other(scratch.folder() / "other.db", Database::Access::write);
  add_run(other, {gemm_case(64, 64, 3)}, "own", "a100");

  const Merged first = merge(other, database);
  CHECK(Ids{first.runs, first.cases, first.measurements} == Ids{2, 6, 5});
  const Merged second = merge(other, database);
  CHECK(Ids{second.runs, second.cases, second.measurements} == Ids{0, 0, 0});
  CHECK(merge(database, other).cases == 1);
  CHECK(merge(database, database).cases == 0);

  const StoredCase copied = read_run(other, find_run(other, "before").id).at(1);
  CHECK(copied.hw == "h100");
  CHECK(copied.prediction == gemm_case(512, 128, 98).prediction);
  CHECK(copied.measurement == gemm_case(512, 128, 98).measurement);
}

TEST_CASE_METHOD(TwoRuns, "merging again brings what a resumed run has measured since") {
  Database other(scratch.folder() / "other.db", Database::Access::write);
  merge(other, database);
  const Record measurement = record_of({{"measured_us", 7.0}, {"seen_name", "late"}});
  set_measurement(database, 6, measurement);
  finish_run(database, 2);

  CHECK(merge(other, database).measurements == 1);
  CHECK(read_run(other, 2).at(1).measurement == measurement);
  CHECK_FALSE(find_run(other, "after").finished_at.empty());
}

TEST_CASE_METHOD(TwoRuns, "a missing database cannot be merged") {
  CHECK_THROWS_WITH(merge(database, Database(scratch.folder() / "typo.db", Database::Access::read)),
                    mentions("typo.db: no such database"));
}

TEST_CASE_METHOD(TwoRuns, "the results view has a column for each option") {
  CHECK(sql("SELECT m, tile_m, error_pct FROM results WHERE hw = 'a100' AND kernel = 'gemm'; -- done") ==
        std::vector{record_of({{"m", Count{512}}, {"tile_m", Count{64}}, {"error_pct", -50.0}})});
  CHECK(sql("SELECT 1 AS a, x'0aff' AS a").at(0) == record_of({{"a", Count{1}}, {"a_2", "0aff"}}));
  CHECK(sql("SELECT key FROM cases, json_each(schedule) WHERE cases.id = 1").size() == 1);
  CHECK(sql("PRAGMA table_info(specs)").size() == 3);
}

TEST_CASE_METHOD(TwoRuns, "a user's SQL changes no file") {
  const std::string before = bytes_of(database.path());
  const std::string other = (scratch.folder() / "other.db").string();
  for (const std::string& statement : std::vector<std::string>{
           "DELETE FROM runs", "WITH x AS (SELECT 1) UPDATE runs SET tag = 'x'", "DROP TABLE details",
           "PRAGMA user_version = 5", "PRAGMA journal_mode = WAL", "VACUUM", "VACUUM INTO '" + other + "'",
           "ATTACH '" + other + "' AS other", "SELECT 1; DELETE FROM runs"}) {
    CHECK_THROWS_WITH(sql(statement), mentions("only reads"));
  }
  CHECK(bytes_of(database.path()) == before);
  CHECK_FALSE(std::filesystem::exists(other));
}

TEST_CASE_METHOD(TwoRuns, "malformed SQL is bad input, and not damage") {
  CHECK_THROWS_AS(sql("SELECT nothing_like_it FROM runs"), InputError);
  CHECK_THROWS_WITH(sql("SELECT nothing_like_it FROM runs"), mentions("--sql: no such column"));
  CHECK_THROWS_WITH(sql(" -- nothing"), mentions("exactly one"));
  CHECK_THROWS_WITH(sql("SELECT 1; SELECT 2"), mentions("exactly one"));
}

}  // namespace
}  // namespace tilecast
