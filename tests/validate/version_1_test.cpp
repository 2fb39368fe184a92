#include <SQLiteCpp/SQLiteCpp.h>

#include "store/merge.hpp"
#include "tests/store/samples.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch.hpp"
#include "validate/measure.hpp"
#include "validate/stored_case.hpp"

namespace tilecast {
namespace {

struct VersionOne {
  Scratch scratch;
  std::filesystem::path path = scratch.folder() / "old.db";

  VersionOne() {
    SQLite::Database(path.string(), SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE)
        .exec(bytes_of(TILECAST_SOURCE_DIR "/tests/store/fixtures/version_1.sql"));
  }
};

void check_whole(const Database& database) {
  const auto runs = find_runs(database, {});
  REQUIRE(runs.size() == 4);
  CHECK(runs[0].run.tag == "interrupted");
  CHECK(std::vector{runs[0].cases, runs[0].measured, runs[0].failed} == std::vector<Count>{3, 1, 1});
  CHECK(runs[1].run.versions["tilecast-torch-runner"] == Value{"1.2"});
  CHECK(run_to_resume(database, {.name = "NVIDIA H100 80GB HBM3"}, {})->id == 1);

  const StoredCase attention = read_run(database, 2).at(0);
  const Record row = output_record(attention);
  CHECK(row["seq_kv"] == Value{Count{512}});
  CHECK(row["tile_m"] == Value{Count{64}});
  CHECK(row["measured_us"] == Value{100.0});
  CHECK(row["seen_name"] == Value{"kernel<1, 2>"});
  CHECK(row["error_pct"] == Value{-61.24});
  CHECK(std::holds_alternative<Parts>((*attention.prediction)["breakdown"]));
  CHECK_THAT(read_spec(database, attention.spec_id).text, mentions("h100"));
  CHECK(has_failed(*read_run(database, 3).at(1).prediction));
  CHECK(read_figures(database, 4) == std::vector<Figure>{{"dram.bandwidth", "GB/s", 3000, 3350}});
}

TEST_CASE_METHOD(VersionOne, "a database of version 1 opens whole: to read, to merge and to write") {
  check_whole(Database(path, Database::Access::read));
  Database merged(scratch.folder() / "new.db", Database::Access::write);
  merge(merged, Database(path, Database::Access::read));
  check_whole(merged);
  check_whole(Database(path, Database::Access::write));
}

// If this fails, a kernel has gained an option, and a migration must add it to the old rows (docs/database.md).
TEST_CASE_METHOD(VersionOne, "a problem of version 1 is the same problem when it is measured today") {
  Database database(path, Database::Access::write);
  const std::vector<Count> old_ids = find_fastest(database, {});
  REQUIRE(old_ids.size() == 2);
  const auto spec = std::make_shared<const Spec>(load_spec("h100"));
  read_cases(database, old_ids, [&](StoredCase&& old) {
    StoredCase today = stored_case(answer({.request = record_case(case_fields(old)), .spec = spec}));
    today.spec_id = old.spec_id;
    today.measurement = record_of({{"measured_us", 1000.0}});
    add_cases(database, old.run_id, {&today, 1});
  });
  CHECK(find_fastest(database, {}) == old_ids);
}

}  // namespace
}  // namespace tilecast
