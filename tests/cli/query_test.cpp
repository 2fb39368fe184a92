#include <nlohmann/json.hpp>

#include "tests/support/catch.hpp"
#include "tests/validate/fake_rig.hpp"

namespace {

using nlohmann::json;

/// Runs 1 and 2 measure the same four cases at 100 and 110 us; run 3 measures one at 90; run 4 only predicts.
struct Filled : FakeRig {
  Filled() {
    output(
        "gemm='--n 256 --k 256 --impl triton'\n"
        "tilecast validate $gemm --m 128,1024 --tile 64x64x32,128x64x32 --tag old\n"
        "FAKE_US=110 tilecast validate $gemm --m 128,1024 --tile 64x64x32,128x64x32 --tag new\n"
        "FAKE_US=90 tilecast validate $gemm --m 128 --tile 32x64x32\n"
        "tilecast predict --kernel flash_attn --causal --seq 512 --dtype fp16 --hw a100,h100 --save");
  }

  json rows(const std::string& options) const { return json::parse(output("tilecast query --format json " + options)); }
};

TEST_CASE_METHOD(Filled, "filters take values as predict does") {
  for (const auto& [options, count] :
       std::vector<std::pair<std::string, std::size_t>>{{"", 11},
                                                        {"--kernel flash-attn", 2},
                                                        {"--impl Triton", 9},
                                                        {"--hw a100.json", 1},
                                                        {"--dtype half", 2},
                                                        {"--m 1k", 4},
                                                        {"--m 64:512:x2 --tile-m 64,32", 3},
                                                        {"--tile 128x64x32", 4},
                                                        {"--seq 512", 2},
                                                        {"--causal", 2},
                                                        {"--causal off", 0},
                                                        {"--run new,3", 5},
                                                        {"--tag old", 4},
                                                        {"--since 2020-01-01", 11},
                                                        {"--until 2020-01", 0},
                                                        {"--limit 3", 3}}) {
    CAPTURE(options);
    CHECK(rows(options).size() == count);
  }
}

TEST_CASE_METHOD(Filled, "--best, --summary and --runs keep measurements and predictions apart") {
  const json best = rows("--best");
  REQUIRE(best.size() == 2);
  CHECK(best[0]["measured_us"] == 100);
  CHECK(best[1]["tile_m"] == 32);
  CHECK(rows("--best --kernel flash_attn").empty());

  const json summary = rows("--summary");
  REQUIRE(summary.size() == 1);
  CHECK(summary[0]["cases"] == 9);
  CHECK(summary[0]["bias_pct"] < -50);

  const json predicted = rows("--runs").at(3);
  CHECK(predicted["hw"] == "a100,h100");
  CHECK(predicted["measured"] == 0);
  CHECK_FALSE(rows("--run 4")[0].contains("measured_us"));
}

TEST_CASE_METHOD(Filled, "--compare fails over its limit, and only for a slowdown") {
  CHECK(rows("--compare old new")[0]["change_pct"] == 10);
  CHECK(run("tilecast query --compare 1 2 --fail-over 9").status == 1);
  CHECK(run("tilecast query --compare 1 2 --fail-over 11").status == 0);
  CHECK(run("tilecast query --compare 2 1 --fail-over 1").status == 0);
  CHECK(run("tilecast query --compare 1 4").status == 2);
}

TEST_CASE_METHOD(Filled, "every query comes in every format") {
  for (const std::string mode :
       {"", "--runs", "--best", "--summary", "--compare 1 2", "--sql 'SELECT * FROM results'"}) {
    for (const std::string format : {"text", "csv", "markdown", "json"}) {
      CAPTURE(mode, format);
      std::string command = "tilecast query " + mode;
      command += " --format " + format;
      CHECK_THAT(output(command), mentions("triton"));
    }
  }
}

TEST_CASE_METHOD(FakeRig, "a saved prediction has every field of the one printed") {
  const json printed = json::parse(output("tilecast predict --m 384 --save --db other.db --format json")).at(0);
  const json stored = json::parse(output("tilecast query --db other.db --format json")).at(0);
  for (const auto& [name, value] : printed.items()) {
    CAPTURE(name);
    CHECK(stored.value(name, json()) == value);
  }
  output("tilecast predict --m 384");
  CHECK_FALSE(std::filesystem::exists(scratch.folder() / "results.db"));
}

TEST_CASE_METHOD(FakeRig, "an empty database says how to fill it") {
  const ShellResult result = run("tilecast query --format json");
  CHECK(result.status == 0);
  CHECK(json::parse(result.out).empty());
  CHECK_THAT(result.err, mentions("tilecast validate") && mentions("--save"));
}

TEST_CASE_METHOD(FakeRig, "every command refuses a file that is not its database, and leaves it alone") {
  scratch.write("results.db", "my notes\n");
  const ShellResult result = run("tilecast " + GENERATE(as<std::string>(), "query", "validate --m 8", "predict --save",
                                                        "query --db new.db --merge results.db"));
  CHECK(result.status == 2);
  CHECK_THAT(result.err, mentions("results.db: not a Tilecast results database"));
  CHECK(output("cat results.db") == "my notes\n");
}

TEST_CASE("a mistake on the command line of query is status 2") {
  const auto [options, cause] = GENERATE(table<std::string, std::string>({
      {"--best --runs", "do not go together"},
      {"--fail-over 3", "--compare"},
      {"--since yesterday", "2026-12-01"},
      {"--since 2026-02-30", "2026-12-01"},
      {"--run 9", "--runs"},
      {"--kernel gem", "gemm"},
      {"--hw h1000", "h100"},
      {"--dtype bf61", "bf16"},
      {"--limit 0", "--limit"},
      {"--sql 'DELETE FROM runs'", "only reads"},
      {"--sql 'SELECT 1' --m 8", "--m has no effect"},
      {"--merge missing.db", "no such database"},
  }));
  const ShellResult result = run_shell("tilecast query " + options);
  CAPTURE(options);
  CHECK(result.status == 2);
  CHECK_THAT(result.err, mentions(cause));
}

}  // namespace
