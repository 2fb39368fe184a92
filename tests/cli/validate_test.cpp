#include <algorithm>

#include "tests/support/catch.hpp"
#include "tests/validate/fake_rig.hpp"

namespace {

const std::string small_gemm = "tilecast validate --n 256 --k 256 ";

long lines_in(const std::string& text) { return std::ranges::count(text, '\n'); }

TEST_CASE_METHOD(FakeRig, "a suite is measured by both runners, summed up by family, and stored") {
  const std::string summary = output("tilecast validate --tag first");
  for (const char* part :
       {"gemm.cublas.sustained", "flash_attn.fa2.decode", "mean_pct", "roofline_pct", "Worst cases"}) {
    CHECK_THAT(summary, mentions(part));
  }
  CHECK(select("command, tag, gpu, substr(arguments, 3), finished_at NOTNULL FROM runs") ==
        "validate,first,NVIDIA H100 80GB HBM3,suite quick --seed 1,1\n");
  CHECK(select("count(*) FROM runs, json_each(versions)") == "2\n");
  CHECK(select("count(*) > 80, min(measured_us), count(DISTINCT hw) FROM results") == "1,100,1\n");
  CHECK(select("count(*) FROM specs WHERE spec LIKE '%bandwidth_gb_s%'") == "1\n");
  CHECK(output("grep -c '\"measure\".*\"fa2\"' bin/tilecast-runner.log || true") == "0\n");
  CHECK(output("grep '\"measure\".*\"cublas\"' bin/tilecast-torch-runner.log | grep -vc scaling || true") == "0\n");
  CHECK(output("grep -c '\"measure\".*\"cublas\".*scaling' bin/tilecast-torch-runner.log") == "1\n");
  CHECK_THAT(output("tail -n 1 bin/tilecast-runner.log"), mentions("sustained"));
}

TEST_CASE_METHOD(FakeRig, "a kernel gets the whole schedule that was predicted, and a library gets none") {
  const std::string table =
      output(small_gemm + "--impl cublas,triton --tile-m 64 --format csv | cut -d, -f3,7 || true");
  CHECK(lines_in(table) == 3);
  CHECK_THAT(select("error FROM results WHERE impl = 'cublas'"), mentions("chooses its own schedule"));
  const std::string request = output("grep measure bin/tilecast-torch-runner.log");
  CHECK_THAT(request,
             mentions("\"tile_m\":64") && mentions("\"stages\":") && !mentions("registers") && !mentions("clock_mhz"));

  const std::string header = output(small_gemm + "--format csv | sed -n 1p");
  CHECK_THAT(header, mentions("measured_us") && !mentions("tile_m") && !mentions("clock_mhz") && !mentions("engine"));
  CHECK_THAT(output("grep measure bin/tilecast-runner.log"), mentions("\"impl\":\"cublas\"") && !mentions("tile_m"));
}

TEST_CASE_METHOD(FakeRig, "the CSV of a run replays to the same table, with no warning") {
  output("tilecast validate --suite quick --impl cublas,triton,fa2 --format csv > run.csv");
  const ShellResult replayed = run("tilecast validate --replay run.csv --format csv");
  CHECK(replayed.status == 0);
  CHECK(replayed.out == output("cat run.csv"));
  CHECK_THAT(replayed.err, !mentions("warning"));
}

TEST_CASE_METHOD(FakeRig, "a failed case is stored as failed, and the run goes on") {
  const ShellResult result = run(small_gemm + "--m 8,1001,1004,1005,16");
  CHECK(result.status == 0);
  CHECK_THAT(result.out, mentions("Failed: 3") && mentions("out of memory"));
  CHECK(select("m FROM results WHERE measured_us > 0") == "8\n16\n");
  CHECK(select("count(*) FROM measurements WHERE error NOTNULL") == "3\n");
}

TEST_CASE_METHOD(FakeRig, "a wrong result, a large error, or nothing measured makes the status 1") {
  CHECK(run(small_gemm + "--m 8,1003").status == 1);
  CHECK(run(small_gemm + "--m 1004").status == 1);
  const ShellResult missed = run(small_gemm + "--m 8 --max-error 50");
  CHECK(missed.status == 1);
  CHECK_THAT(missed.err, mentions("gemm.cublas: the mean error"));
  CHECK(run(small_gemm + "--m 8 --max-error 100%").status == 0);
}

TEST_CASE_METHOD(FakeRig, "a single case that cannot run ends the command as it ends predict") {
  CHECK(run(small_gemm + "--impl triton --tile 256x128x128 --stages 8").status == 3);
  CHECK(run(small_gemm + "--impl tritn").status == 2);
  CHECK(run(small_gemm + "--impl cublas --tile-m 64").status == 2);
  CHECK(select("count(*) FROM runs") == "0\n");
}

TEST_CASE_METHOD(FakeRig, "a kernel that has a runner is measured whether or not it has a model") {
  scratch.write("norms.csv", "kernel,dtype,rows,cols,label\nrmsnorm,bf16,8,4096,final\n");
  output("tilecast validate --cases norms.csv");
  CHECK_THAT(output("grep measure bin/tilecast-torch-runner.log"),
             mentions("\"impl\":\"torch\"") && mentions("\"cols\":4096") && !mentions("final"));
  CHECK_THAT(output("tilecast query --kernel rmsnorm --best"), mentions("rmsnorm.torch"));
}

TEST_CASE_METHOD(FakeRig, "without a GPU there is one line that points to --replay, status 4, and no database") {
  output(
      GENERATE(as<std::string>(), "touch bin/tilecast-runner.down bin/tilecast-torch-runner.down", "rm bin/*runner"));
  const ShellResult result = run("tilecast validate --suite quick");
  CHECK(result.status == 4);
  CHECK(lines_in(result.err) == 1);
  CHECK_THAT(result.err, mentions("--replay"));
  CHECK(result.out.empty());
  CHECK_FALSE(std::filesystem::exists(scratch.folder() / "results.db"));
}

TEST_CASE_METHOD(FakeRig, "without PyTorch a suite goes on without its families") {
  output("touch bin/tilecast-torch-runner.down");
  const ShellResult result = run("tilecast validate --suite quick --impl cublas,fa2");
  CHECK(result.status == 0);
  CHECK_THAT(result.err, mentions("cannot be measured here"));
  CHECK(select("DISTINCT impl FROM results") == "cublas\n");
  CHECK(run("tilecast validate --kernel flash_attn --impl fa2").status == 4);
}

TEST_CASE_METHOD(FakeRig, "the spec follows the device, and another GPU's needs --force") {
  output("FAKE_GPU='NVIDIA H200' " + small_gemm);
  CHECK(select("hw FROM results") == "h200\n");
  for (const std::string& command :
       {small_gemm + "--hw a100", "FAKE_SMS=66 " + small_gemm, "FAKE_GPU=Other " + small_gemm}) {
    const ShellResult result = run(command);
    CHECK(result.status == 2);
    CHECK_THAT(result.err, mentions("--force"));
  }
  output(small_gemm + "--hw a100 --force");
  CHECK(select("hw, gpu FROM results WHERE run = 2") == "a100,NVIDIA H100 80GB HBM3\n");
}

TEST_CASE_METHOD(FakeRig, "an interrupted run keeps what it measured, and --resume measures only the rest") {
  const std::string command = small_gemm + "--m 8,16,1009,32";
  const std::string signal = GENERATE("KILL", "TERM");
  const bool alone = GENERATE(true, false);
  const ShellResult cut = run("FAKE_SIGNAL=" + signal + " " + command);
  REQUIRE(cut.status > 128);
  CHECK((cut.err.find("--resume") != std::string::npos) == (signal == "TERM"));
  CHECK(select("m FROM results WHERE measured_us > 0") == "8\n16\n");

  CHECK_THAT(run(small_gemm + "--m 64 --resume").err, mentions("a new one begins"));
  CHECK_THAT(output("FAKE_US=7 " + (alone ? "tilecast validate" : command) + " --resume"), mentions("4 cases"));
  CHECK(select("m, measured_us FROM results WHERE run = 1") == "8,100\n16,100\n1009,7\n32,7\n");
  CHECK(run("tilecast validate --resume").status == 2);
}

TEST_CASE_METHOD(FakeRig, "a GPU that stops answering ends the run with status 4, and leaves it to be resumed") {
  const ShellResult result = run(small_gemm + "--m 8,1008,16");
  CHECK(result.status == 4);
  CHECK_THAT(result.err, mentions("--resume"));
  CHECK(select("count(*), (SELECT finished_at ISNULL FROM runs) FROM measurements") == "1,1\n");
}

TEST_CASE_METHOD(FakeRig, "shards that run at once, or apart and merged, make up the whole") {
  const std::string suite = "tilecast validate --suite quick --impl cublas ";
  output(suite + "--shard 1/3 & first=$!; " + suite + "--shard 2/3; wait $first; " + suite +
         "--shard 3/3 --db third.db");
  output("tilecast query --merge third.db; tilecast query --merge third.db; " + suite + "--tag whole");
  CHECK(select("DISTINCT count(*) FROM cases GROUP BY problem") == "2\n");
}

TEST_CASE_METHOD(FakeRig, "a table is measured in its own order, beside the times that it had") {
  scratch.write("table.csv",
                "label,hw,m,n,k,measured_us,seen_name\nup,elsewhere,8,256,256,80,old\ntypo,,x,256,256,,\n");
  const ShellResult result = run("tilecast validate --cases table.csv");
  CHECK(result.status == 2);
  CHECK_THAT(result.err, mentions("table.csv:3"));
  CHECK_THAT(result.out, mentions("median difference 25.00%"));
  CHECK(select("label, measured_us, error NOTNULL FROM results") == "up,100,0\ntypo,,1\n");
}

TEST_CASE_METHOD(FakeRig, "--counters gives each case the bytes of its own launches, and never locks the clocks") {
  output(small_gemm + "--m 8,16 --counters");
  CHECK(lines_in(output("grep -e '--clock-control none' bin/ncu.log")) == 1);
  CHECK_THAT(output(small_gemm + "--m 8,777,32 --cache cold,warm --counters"), mentions("dram_read_bytes"));
  CHECK(select("DISTINCT m, json_extract(measured, '$.measured_dram_read_bytes') FROM results") ==
        "8,8000\n16,16000\n777,1554000\n32,32000\n");

  const ShellResult denied = run("FAKE_DENIED=1 " + small_gemm + "--m 8,16 --counters");
  CHECK(denied.status == 0);
  CHECK_THAT(denied.err, mentions("ERR_NVGPUCTRPERM"));
}

TEST_CASE("--replay finds the recordings from any folder, and judges them", "[long]") {
  const std::string validate = "tilecast validate --replay --kernel flash_attn --impl cudnn ";
  const ShellResult result = run_shell(validate + "--max-error 100");
  CHECK(result.status == 0);
  CHECK_THAT(result.out, mentions("flash_attn.cudnn.decode") && !mentions("gemm"));
  CHECK(run_shell(validate + "--max-error 0").status == 1);
  CHECK_THAT(run_shell(validate + "--set sm.count=100").out, mentions("with sm.count=100"));
  CHECK_THAT(run_shell(validate + "--hw t4").err, mentions("no recordings"));
}

TEST_CASE_METHOD(FakeRig, "--replay skips rows with no measurement, and refuses a time that is not one") {
  scratch.write("times.csv", "m,measured_us\n8,10\n16,\n");
  CHECK_THAT(run("tilecast validate --replay times.csv").err, mentions("skipped 1 rows: no measured_us"));
  scratch.write("bad.csv", "m,measured_us\n8,10\n16," + GENERATE(as<std::string>(), "0", "-3", "fast") + "\n");
  const ShellResult result = run("tilecast validate --replay bad.csv");
  CHECK(result.status == 2);
  CHECK_THAT(result.err, mentions("bad.csv:3"));
  scratch.write("none.csv", "m,n\n8,8\n");
  CHECK(run("tilecast validate --replay none.csv").status == 2);
}

TEST_CASE("a mistake on the command line of validate is status 2, even without a GPU") {
  const auto [options, cause] = GENERATE(table<std::string, std::string>({
      {"--suite quik", "quick"},
      {"--suite full --m 8", "--m does not go with --suite"},
      {"--suite full --impl cublass", "cublas"},
      {"--m 8 --seed 2", "--suite"},
      {"--seed -1", "--seed"},
      {"--m 0", "too small"},
      {"--shard 3/2", "--shard"},
      {"--max-error lots", "percentage"},
      {"--hw a100,h100", "one --hw"},
      {"--hw h1000", "h100"},
      {"--replay --suite quick", "--replay"},
      {"--replay missing.csv", "missing.csv"},
      {"--m 1:1000000", "at most"},
  }));
  const ShellResult result = run_shell("tilecast validate " + options);
  CAPTURE(options);
  CHECK(result.status == 2);
  CHECK_THAT(result.err, mentions(cause));
}

}  // namespace
