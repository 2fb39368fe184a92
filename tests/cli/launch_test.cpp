// Launches of a user's Triton kernels on the command line.
#include <set>

#include "tests/cli/command_folder.hpp"

namespace {

/// Has the manual's draft, its four padded rivals, and those again with times.
struct LaunchFolder : CommandFolder {
  LaunchFolder() {
    output("mkdir ir && cp '" TILECAST_SOURCE_DIR "'/examples/rbf/*/ir/* ir");
    for (const std::string name : {"draft", "padded"})
      scratch.write(name + ".jsonl", file_contents(TILECAST_SOURCE_DIR "/examples/rbf/" + name + "/launches.jsonl"));
    output(R"(sed 's/"stages": 1/"stages": 3, "measured_us": 400.5/' padded.jsonl >timed.jsonl)");
  }

  /// Writes `changed.jsonl`, which is the draft with its IR in place of the usual.
  void change_ir(const std::string& command) const {
    output(R"(ir=$(grep -o 'ir/[^"]*' draft.jsonl); sed "s,$ir,changed.ttir," draft.jsonl >changed.jsonl; )" + command +
           " <$ir >changed.ttir");
  }
};

TEST_CASE_METHOD(LaunchFolder, "each launch gets a record for each GPU, in the order of its file") {
  const auto all = records("tilecast predict --launch timed.jsonl --hw h100,a100");
  REQUIRE(all.size() == 8);
  CHECK((all[2]["launch_number"] == 2 && all[2]["hw"] == "h100" && all[3]["hw"] == "a100"));
  CHECK((all[2]["launch_name"] == "rbf" && all[2]["label"] == "ROWS=64 COLUMNS=64 DEPTH=64"));
  CHECK((all[0]["measured_us"] == 400.5 && all[0]["dtype"] == "fp16" && all[0]["tiles"] == 64 * 64));
  CHECK(all[1]["time_us"] > all[0]["time_us"]);
  CHECK((all[0]["unchecked"] == 0 && all[1]["unchecked"] == 1));

  const std::string first = "--launch timed.jsonl --launch-number 1 ";
  CHECK(predicted(first + "--set sm.count=33")["time_us"] > 2 * all[0]["time_us"].get<double>());
  CHECK(predicted(first + "--stages 3")["measured_us"] == 400.5);
  CHECK(predicted(first + "--stages 2")["measured_us"].is_null());
  CHECK(predicted("--launch - <timed.jsonl")["time_us"] == all[0]["time_us"]);
}

TEST_CASE_METHOD(LaunchFolder, "a launch's record reads back as a case, until the launch changes") {
  output("tilecast predict --launch draft.jsonl --format csv >first.csv");
  const auto first = predicted("--launch draft.jsonl");
  CHECK(predicted("--cases first.csv")["time_us"] == first["time_us"]);
  scratch.write("step.csv", "kernel,launch,launch_number,count\nlaunch,padded.jsonl,2,3\nsoftmax,,,1\n");
  CHECK(records("tilecast network --cases step.csv --kernels").at(0)["kernel"] == "launch");
  output("head -1 padded.jsonl >draft.jsonl");
  check_refused("tilecast predict --cases first.csv", "the launch has the launch_id");
}

TEST_CASE_METHOD(LaunchFolder, "a launch's plan gives the same time, and a saved run keeps it") {
  const auto launch = predicted("--launch draft.jsonl --emit-plan made.json --save");
  CHECK(predicted("--plan made.json")["time_us"] == launch["time_us"]);
  output("tilecast predict --launch padded.jsonl --hw a100,h100 --save && rm -r ir");
  CHECK(records("tilecast query --launch padded.jsonl --launch-number 2").size() == 2);
  output("tilecast query --run 1 --emit-plan kept.json && cmp kept.json made.json");
  check_refused("tilecast query --emit-plan either.json", "--launch-number");
  check_refused("tilecast predict --launch padded.jsonl --emit-plan new.json", "--launch-number");
  check_refused("tilecast predict --launch draft.jsonl --emit-plan draft.jsonl", "which --launch names");

  output(R"(sed 's/"fp32"/"int64"/' made.json >indices.json && grep -q int64 indices.json)");
  CHECK(predicted("--plan indices.json --explain")["formulas"].size() > 1);
}

TEST_CASE_METHOD(LaunchFolder, "a launch is explained by the lines of its source, judged and drawn") {
  const auto draft = predicted("--launch draft.jsonl --explain --measured 10us");
  CHECK(draft["verdict"] == "impossible");
  CHECK_THAT(draft["explanation"].get<std::string>(), mentions("rbf.py:36: 'features' has no divisibility hint"));
  const double padded_us = predicted("--launch padded.jsonl")["time_us"];
  CHECK(draft["fixes"]["alignment at rbf.py:36"] == Approx(padded_us).epsilon(0.02));
  CHECK(draft["causes"]["alignment"] == Approx(draft["time_us"].get<double>() - padded_us).epsilon(0.1));
  CHECK(records("tilecast predict --launch timed.jsonl --measured").at(3)["verdict"].is_string());

  output("tilecast predict --launch draft.jsonl --plot a.svg --report a.html --trace a.json");
  CHECK_THAT(output("cat a.svg"), mentions("launch_name=rbf"));
  CHECK_THAT(output("cat a.html"), mentions("<svg"));
  CHECK_THAT(output("cat a.json"), mentions("multiply"));
}

TEST_CASE_METHOD(LaunchFolder, "launches that share a problem are ranked together, over warps and stages") {
  const auto picks = records("tilecast explore --launch timed.jsonl --engine model --top all");
  std::set<int> launches;
  for (std::size_t at = 0; at < picks.size(); ++at) {
    launches.insert(picks[at]["launch_number"].get<int>());
    CHECK(picks[at]["rank"] == at + 1);
    CHECK(picks[at]["time_us"] >= picks[at == 0 ? 0 : at - 1]["time_us"]);
    CHECK(picks[at]["measured_us"].is_null() != (picks[at]["warps"] == 4 && picks[at]["stages"] == 3));
  }
  CHECK((launches.size() == 4 && picks[0]["legal_schedules"] == picks.size()));

  const std::string explore = "tilecast explore --engine model --warps 4 --stages 2,3 ";
  CHECK_THAT(output(explore + "--launch timed.jsonl"),
             mentions("rank  launch_number  label") && mentions("problem=rbf"));
  CHECK_THAT(output(explore + "--launch timed.jsonl --format triton"),
             mentions("triton.Config({}, num_stages=2, num_warps=4),  # launch 2, ROWS=64 COLUMNS=64 DEPTH=64: "));
  output(R"(sed '1s/"problem": "rbf"/"problem": "other"/' timed.jsonl >two.jsonl)");
  CHECK(records(explore + "--launch two.jsonl --top 1 --hw a100,h100").size() == 4);
  check_refused(explore + "--launch timed.jsonl --measure", "tilecast.triton.autotune");
}

TEST_CASE_METHOD(LaunchFolder, "a saved search of rivals keeps each time with its own launch") {
  output("tilecast explore --launch padded.jsonl --engine model --top 1 --save");
  const auto stored = records("tilecast query");
  REQUIRE(stored.size() == 4);
  for (const auto& row : stored) {
    const auto again = predicted("--launch padded.jsonl --engine model --launch-number " + row["launch_number"].dump() +
                                 " --warps " + row["warps"].dump() + " --stages " + row["stages"].dump());
    CHECK(row["time_us"] == Approx(again["time_us"].get<double>()));
  }
}

TEST_CASE_METHOD(LaunchFolder, "measured launches are validated with no GPU") {
  const double time_us = predicted("--launch timed.jsonl")["time_us"];
  for (const std::string source : {"--launch", "--replay"}) {
    const auto rows = records("tilecast validate " + source + " timed.jsonl --hw h100");
    CHECK((rows.size() == 4 && rows[0]["family"] == "launch.triton"));
    CHECK(rows[0]["error_pct"] == Approx(100 * (time_us / 400.5 - 1)).margin(0.1));
  }
  check_refused("tilecast validate --launch padded.jsonl", "nothing to compare in padded.jsonl");
  check_refused("tilecast validate --launch timed.jsonl --suite full", "does not go with --launch");
}

TEST_CASE_METHOD(LaunchFolder, "what is wrong with a launch, or beside it, is named") {
  const std::string changed = "tilecast predict --launch changed.jsonl";
  change_ir("sed s/tt.dot/tt.dote/");
  check_refused(changed, ": 'tt.dote' is no operation of TTIR");
  change_ir("echo .version 8.7");
  check_refused(changed, "changed.ttir:1: this is PTX, and not TTIR");
  change_ir("sed '1i #mma = #ttg.nvidia_mma<{versionMajor = 3}>'");
  check_refused(changed, "changed.ttir:1: this is TTGIR, and not TTIR");
  change_ir("sed 's/step %c32_i32/step %c0_i32/'");
  check_refused(changed, "the loop does not end");
  check_refused("tilecast predict --launch changed.ttir", "this is a kernel's IR");
  output(R"(sed 's/, "features": 1000//' draft.jsonl >changed.jsonl)");
  check_refused(changed, "do not match the 7 arguments of 'rbf'");
  output(R"(sed 's/"warps"/"ctas": 2, &/' draft.jsonl >changed.jsonl)");
  check_refused(changed + " --hw a100", "has no clusters");

  check_refused("tilecast predict --launch padded.jsonl --launch-number 4 --stages 9", "shared memory", 3);
  check_refused("tilecast predict --launch draft.jsonl --warps 3", "power of two");
  check_refused("tilecast predict --launch draft.jsonl --launch-number 2", "takes 1 to 1");
  check_refused("tilecast predict --launch draft.jsonl --tile 64x64x64", "does not apply to kernel launch");
  check_refused("tilecast predict --kernel launch", "name its file with --launch");
  check_refused("tilecast predict --launch absent.jsonl", "absent.jsonl");
  check_refused("tilecast predict --launch /dev/zero", "/dev/zero");
}

TEST_CASE_METHOD(LaunchFolder, "a malformed launch spoils only its own record") {
  output(R"(sed '2s/"warps": 4/"warps": 5/' padded.jsonl >mixed.jsonl)");
  const ShellResult result = run_shell("tilecast predict --launch mixed.jsonl --format json", scratch);
  CHECK(result.status == 2);
  CHECK_THAT(result.err, mentions("mixed.jsonl:2: warps is 5"));
  const auto rows = nlohmann::json::parse(result.out);
  CHECK((rows.size() == 4 && rows[1]["time_us"].is_null() && rows[2]["time_us"] > 0));
}

}  // namespace
