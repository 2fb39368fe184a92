// A user's own plan on the command line.
#include "tests/cli/command_folder.hpp"

namespace {

/// Has the manual's GEMM, and the same with one slot.
struct PlanFolder : CommandFolder {
  PlanFolder() {
    scratch.write("gemm.json", file_contents(TILECAST_SOURCE_DIR "/tests/fuzz/corpus/plan/taken-gemm"));
    output(R"(sed 's/"slots": 2/"slots": 1/' gemm.json >shallow.json)");
  }
};

TEST_CASE_METHOD(PlanFolder, "a plan is predicted on any GPU, under any conditions and by both engines") {
  const auto usual = predicted("--plan gemm.json");
  CHECK((usual["kernel"] == "plan" && usual["plan"] == "gemm.json" && usual["dtype"] == "bf16"));
  CHECK((usual["flops"] == 2LL * 4096 * 4096 * 4096 && usual["tiles"] == 1024 && usual["registers"] == 232));
  CHECK(usual["unchecked"] == 1);
  for (const char* slower : {"--hw a100", "--set sm.count=66", "--clock-mhz 900", "--mig 3g.40gb"})
    CHECK(predicted(std::string("--plan gemm.json ") + slower)["time_us"] > 1.5 * usual["time_us"].get<double>());
  CHECK(predicted("--plan gemm.json --engine model")["time_us"] == Approx(usual["time_us"].get<double>()).epsilon(0.3));
  CHECK(predicted("--plan gemm.json --registers 128")["registers"] == 128);
  CHECK_THAT(output("tilecast predict --plan gemm.json"), mentions("dtype=bf16 plan=gemm.json plan_id="));
  CHECK(records("tilecast explore --plan gemm.json --set sm.count=66,132").size() >= 2);
}

TEST_CASE_METHOD(PlanFolder, "a plan is read once from a pipe, or from a file as Windows saves it") {
  const auto direct = records("tilecast predict --plan gemm.json --hw a100,h100");
  output("sed 's/$/\\r/' gemm.json | iconv -t UTF-16 >windows.json");
  for (const std::string origin : {"- <gemm.json", "<(cat gemm.json)", "windows.json", "\"$(cat gemm.json)\""}) {
    const auto answers = records("tilecast predict --hw a100,h100 --plan " + origin);
    CHECK((answers.at(1)["time_us"] == direct[1]["time_us"] && answers[1]["plan_id"] == direct[1]["plan_id"]));
  }
}

TEST_CASE_METHOD(PlanFolder, "plans stand in lists and tables, and their records read back") {
  const std::string both = "tilecast predict --plan gemm.json,shallow.json";
  output(both + " --format csv >first.csv");
  CHECK(records("tilecast predict --cases first.csv") == records(both));
  scratch.write("step.csv", "kernel,plan,count\nplan,gemm.json,3\nsoftmax,,1\n");
  CHECK(records("tilecast network --cases step.csv --kernels").at(0)["kernel"] == "plan");
  output("cp shallow.json gemm.json");
  check_refused("tilecast predict --cases first.csv", "'gemm.json' now has the plan_id");
}

TEST_CASE_METHOD(PlanFolder, "a plan is explained, judged and drawn") {
  const auto explained = predicted("--plan shallow.json --explain --measured 10us");
  CHECK(explained["verdict"] == "impossible");
  output("sed 's/4096]/4098]/' gemm.json >odd.json");
  const auto odd = predicted("--plan odd.json --explain");
  const std::string edit = "arrays[0].pitch = 4160, arrays[1].pitch = 4160, arrays[3].pitch = 4160";
  CHECK_THAT(odd["best_fix"].get<std::string>(), mentions(edit));
  output(R"(sed 's/, 4098]/&, "pitch": 4160/' odd.json >padded.json)");
  CHECK(odd["fixes"][edit] == predicted("--plan padded.json")["time_us"]);

  output("tilecast predict --plan gemm.json --plot a.svg --report a.html --trace a.json");
  CHECK_THAT(output("cat a.svg"), mentions("plan=gemm.json"));
  CHECK_THAT(output("cat a.html"), mentions("<svg"));
  CHECK_THAT(output("cat a.json"), mentions("multiply"));
}

TEST_CASE_METHOD(PlanFolder, "a saved run keeps its plan, also through a merge") {
  const std::string id = predicted("--plan gemm.json --save --db other.db")["plan_id"];
  output("mv gemm.json before.json && cp shallow.json gemm.json");
  output("tilecast predict --plan gemm.json --hw a100,h100 --save && tilecast query --merge other.db");
  CHECK(records("tilecast query --plan gemm.json").size() == 3);
  CHECK(records("tilecast query --plan-id " + id).size() == 1);
  output("tilecast query --plan-id " + id + " --emit-plan kept.json && cmp kept.json before.json");
  check_refused("tilecast query --emit-plan either.json", "--plan-id");

  scratch.write("timed.csv", "kernel,plan,measured_us\nplan,shallow.json,300\n");
  output("tilecast validate --replay timed.csv --db timed.db && tilecast query --db timed.db --emit-plan kept.json");
  CHECK(predicted("--plan kept.json")["plan_id"] == predicted("--plan shallow.json")["plan_id"]);
}

TEST_CASE_METHOD(PlanFolder, "an emitted plan gives the same answer, and replaces only its own kind") {
  const auto built_in = predicted("--impl mma --mnk 2000 --epilogue bias+relu --emit-plan out.json");
  CHECK(predicted("--plan out.json")["time_us"] == built_in["time_us"]);
  const auto first = predicted("--plan shallow.json --registers 200 --emit-plan out.json");
  CHECK(predicted("--plan out.json")["time_us"] == first["time_us"]);
  output("tilecast predict --plan gemm.json --emit-plan out.json && cmp out.json gemm.json");

  output("(echo // mine; cat gemm.json) >mine.json && cp mine.json copy && echo m >table.csv");
  const std::string emit = "tilecast predict --plan gemm.json --emit-plan ";
  check_refused(emit + "mine.json", "is a plan of your own");
  check_refused(emit + "table.csv", "is a table");
  check_refused(emit + "gemm.json", "which --plan names");
  check_refused("tilecast predict --plan gemm.json --trace out.json", "Did you mean --plan");
  check_refused(emit + "new.json --hw a100,h100", "one case on one GPU");
  check_refused(emit + "new.json --registers 4000", "registers", 3);
  check_refused("tilecast predict --kernel all_reduce --emit-plan new.json", "has no plan");
  output("cmp mine.json copy && cmp out.json gemm.json && test ! -e new.json");
}

TEST_CASE_METHOD(PlanFolder, "what is wrong with a plan, or beside it, is named") {
  output(R"(sed 's/"takes": "ab"/"takes": "ba"/' gemm.json >typo.json; sed s/98304/300000/ gemm.json >large.json)");
  check_refused("tilecast predict --plan typo.json", "typo.json: launches[0].roles[0].loop[0].takes: unknown buffer");
  check_refused("tilecast predict --plan absent.json", "absent.json");
  check_refused("tilecast predict --plan /dev/zero", "/dev/zero");
  check_refused("tilecast predict --kernel plan", "name its file with --plan");
  check_refused("tilecast predict --kernel gemm --plan gemm.json", "plan does not apply to kernel gemm");
  check_refused("tilecast predict --plan gemm.json --stages 4", "stages does not apply to kernel plan");
  check_refused("tilecast predict --plan gemm.json --dtype fp8", "computes in bf16, and not fp8");
  check_refused("tilecast predict --plan gemm.json --hw v100", "lacks");
  check_refused("tilecast predict --plan large.json", "300000 bytes of shared memory", 3);
}

}  // namespace
