#include <nlohmann/json.hpp>

#include "tests/support/catch.hpp"
#include "tests/validate/fake_rig.hpp"

namespace {

using nlohmann::json;

std::string printed_by(const std::string& command) {
  const ShellResult result = run_shell(command);
  CAPTURE(command, result.err);
  REQUIRE(result.status == 0);
  return result.out;
}

/// Where text wraps depends on the figures in it.
const std::string unwrapped = " | tr -s ' \\n' ' '";

json explored(const std::string& options) {
  return json::parse(printed_by("tilecast explore --format json " + options));
}

/// A runner for which more stages are faster, whatever the model thinks: 120 us less 10 for each stage.
void use_runner_that_likes_stages(const FakeRig& rig) {
  const auto runner = rig.bin() / "tilecast-runner";
  std::filesystem::remove(runner);
  std::ofstream(runner) << R"(#!/bin/bash
while IFS= read -r line; do
  if [[ $line == *'"measure"'* && $line =~ \"stages\":([0-9]) ]]; then
    echo "{\"measured_us\": $((120 - 10 * BASH_REMATCH[1]))}"
  else
    echo '{"name": "NVIDIA H100 80GB HBM3", "sm_count": 132, "versions": {}, "timing_method": "made up"}'
  fi
done
)";
  std::filesystem::permissions(runner, std::filesystem::perms::owner_all);
}

}  // namespace

TEST_CASE("explore ranks the lists that it is given, and marks near ties") {
  const json picks = explored("--impl triton --tile 128x128x64,32x32x32 --stages 3:4 --warps 4 --group-m 8,9");
  REQUIRE(picks.size() == 8);
  for (std::size_t at = 0; at < picks.size(); ++at) {
    const json& pick = picks[at];
    CHECK(pick["rank"] == at + 1);
    CHECK(pick["tile_m"] == (at < 4 ? 128 : 32));
    CHECK(pick["loss_pct"].get<double>() ==
          Approx(100 * (pick["time_us"].get<double>() / picks[0]["time_us"].get<double>() - 1)));
    CHECK(pick["near_tie"] == (at > 0 && pick["loss_pct"] <= 2 ? 1 : 0));
    CHECK(pick["legal_schedules"] == 8);
  }
  CHECK(explored("--impl triton --tile 128x128x64 --tile-k 32,128 --stages 3 --warps 4 --group-m 8").size() == 2);
}

TEST_CASE("the text of a search has the short list, the rejections and a reason") {
  CHECK_THAT(printed_by("tilecast explore --impl triton --tile-m 32,256 --tile-n 128 --top 3" + unwrapped),
             mentions("need more shared memory") && mentions("rank tile") && mentions("The best other tile, 32x128") &&
                 mentions("It spends"));
}

TEST_CASE("several shapes get a row each and a cover, the same on any number of threads") {
  for (const std::string space : {"--stages 3", "--tile 64x64x64,128x128x64 --stages 3 --warps 4"}) {
    const std::string command = "tilecast explore --impl triton --m 16:4096:x4 --k 512 " + space;
    CHECK(printed_by(command + " --threads 1") == printed_by(command + " --threads 3"));
    CHECK_THAT(printed_by(command), mentions("5 shapes of gemm (triton, bf16) on h100 within 5%"));
    CHECK(json::parse(printed_by(command + " --format json")).size() == 5);
    int shapes = 0;
    for (const json& member : json::parse(printed_by(command + " --format json --cover 20"))) {
      shapes += member["shapes"].get<int>();
      CHECK(member["worst_loss_pct"] <= 20);
    }
    CHECK(shapes == 5);
  }
}

TEST_CASE("one shape on several GPUs needs no cover") {
  CHECK_THAT(printed_by("tilecast explore --impl triton --stages 3 --hw a100,h100"),
             mentions("A100") && !mentions("within 5%"));
}

TEST_CASE("a table's rows keep their labels and their pins, and a bad row spoils no other") {
  const ShellResult result = run_shell(
      "printf 'label,m,stages\\na,512,2\\nb,-1,\\nc,512,\\n' | tilecast explore --impl triton --stages 3,4 --cases - "
      "--format json");
  CHECK(result.status == 2);
  const json rows = json::parse(result.out);
  REQUIRE(rows.size() == 3);
  CHECK(rows[0]["stages"] == 2);
  CHECK_THAT(rows[1]["error"].get<std::string>(), mentions("too small"));
  CHECK(rows[2]["label"] == "c");
  CHECK(rows[2]["stages"] >= 3);
}

TEST_CASE("Triton's configs are Python with the schedules of the short list") {
  const std::string pinned = "tilecast explore --format triton --stages 3 --warps 4 ";
  CHECK_THAT(printed_by(pinned + "--tile 128x64x32 --group-m 4"), mentions(R"(configs = [
    triton.Config({"BLOCK_SIZE_M": 128, "BLOCK_SIZE_N": 64, "BLOCK_SIZE_K": 32, "GROUP_SIZE_M": 4}, num_stages=3, num_warps=4),  # )") &&
                                                                      mentions(" us predicted\n]\n"));
  CHECK_THAT(printed_by(pinned + "--kernel flash_attn --tile 64x32 --registers 128"),
             mentions(R"(triton.Config({"BLOCK_M": 64, "BLOCK_N": 32}, num_stages=3, num_warps=4, maxnreg=128))"));
  CHECK(printed_by(pinned + "--top 5 | grep -c triton.Config") == "5\n");
  CHECK(printed_by(pinned + "--tile 64x64x64 --group-m 8 --splits 1,2 | grep -c SPLIT_K") == "2\n");
  CHECK_THAT(printed_by(pinned + "--m 16,4096"), mentions("best of these on 1 of the shapes"));
}

TEST_CASE("a table's row of another implementation is not printed as a Triton config") {
  const ShellResult result = run_shell(R"(printf 'impl,m\ncublas,512\n' | tilecast explore --cases - --format triton)");
  CHECK(result.status == 2);
  CHECK_THAT(result.err, mentions("--impl triton"));
  CHECK(result.out.empty());
}

TEST_CASE("a list in --set tunes each variant, and shows the gain and where the limit moves") {
  const json rows = explored("--impl triton --m 16 --n 16384 --set dram.bandwidth_gb_s=0.5x,20x");
  REQUIRE(rows.size() == 3);
  CHECK(rows[0]["variant"].get<std::string>().empty());
  CHECK(rows[1]["variant"] == "dram.bandwidth_gb_s=0.5x");
  CHECK(rows[1]["gain_pct"].get<double>() == Approx(-50).margin(8));
  CHECK(rows[2]["gain_pct"] > 20);
  CHECK(rows[2]["base_bound"] == "dram");
  CHECK(rows[2]["bound"] != "dram");
  for (const json& row : rows) CHECK(row["time_us"] <= row["untuned_time_us"]);
}

TEST_CASE("sensitivity puts the limiting resource first") {
  const json decode = explored("--impl triton --m 16 --n 16384 --sensitivity --top 3");
  REQUIRE(decode.size() == 4);
  CHECK(decode[1]["resource"] == "DRAM bandwidth");
  CHECK(decode[1]["gain_pct"].get<double>() == Approx(9).margin(2));
  for (const json& row : explored("--kernel flash_attn --head-dim 64 --batch 1 --sensitivity")) {
    if (row["resource"] == "DRAM bandwidth") CHECK(row["gain_pct"] < 1);
  }
}

TEST_CASE("explore refuses bad input with the cause and the right status") {
  for (const auto& [options, status, cause] : std::vector<std::tuple<std::string, int, std::string>>{
           {"--impl triton --tile 256x256x128 --stages 5,6", 3, "shared memory"},
           {"--dtype fp8 --hw a100", 2, "no fp8"},
           {"--m 1:100000 --n 1:1000", 2, "passes the limit"},
           {"--m 1:100000 --group-m 1:1000", 2, "passes the limit"},
           {"--m 1:100000 --set sm.count=1:200", 2, "passes the limit"},
           {"--tile-m 1:1000 --tile-n 1:1000 --impl mma", 2, "passes the limit"},
           {"--stages 2,many", 2, "stages"},
           {"--kernel flash_attn --group-m 1,2", 2, "does not apply"},
           {"--kernel flash_attn --heads 6 --kv-heads 4", 2, "multiple of kv-heads"},
           {"--top 0", 2, "--top"},
           {"--threads 1.5", 2, "--threads"},
           {"--format tritn", 2, "'triton'"},
           {"--format triton --impl cublas", 2, "--impl triton"},
           {"--set sm.count=64,0", 2, "sm.count"},
           {"--sensitivity --pareto", 2, "does not go with"},
           {"--measure --impl cublas", 2, "chooses its own schedule"},
       }) {
    CAPTURE(options);
    const ShellResult result = run_shell("tilecast explore " + options);
    CHECK(result.status == status);
    CHECK_THAT(result.err, mentions(cause));
    CHECK(result.out.empty());
  }
}

TEST_CASE("--measure times each pick, stores it, and says what the first lost") {
  const FakeRig rig;
  use_runner_that_likes_stages(rig);
  const std::string command =
      "tilecast explore --measure --impl mma --tile 128x128x32 --stages 2:7 --warps 4 --group-m 8 --splits 1 ";
  const json picks = json::parse(rig.output(command + "--top all --format json --tag tuning"));
  REQUIRE(picks.size() == 6);
  for (const json& pick : picks) {
    const double time_us = 120 - 10 * pick["stages"].get<double>();
    CHECK(pick["measured_us"] == time_us);
    CHECK(pick["measured_loss_pct"].get<double>() == Approx(100 * (time_us / 50 - 1)));
  }
  CHECK(rig.select("command, tag, finished_at IS NOT NULL FROM runs") == "explore,tuning,1\n");
  CHECK(rig.select("count(*) FROM measurements") == "6\n");
  CHECK_THAT(rig.output(command + unwrapped), mentions("The first pick took") && mentions("of 6 measured"));
  CHECK_THAT(rig.output(command + "--m 512,1024" + unwrapped), mentions("on average over 2"));
}

TEST_CASE("--measure needs the GPU of its spec, and right results") {
  const FakeRig rig;
  const std::string command = "tilecast explore --measure --impl mma --stages 3 --top 2 --n 256 --k 256 ";
  CHECK(rig.run(command + "--hw a100").status == 2);
  CHECK(rig.run(command + "--m 1003").status == 1);
  const ShellResult partly = rig.run(command + "--m 1004,512 --format csv");
  CHECK(partly.status == 0);
  CHECK_THAT(partly.out, mentions("out of memory"));
  CHECK_THAT(rig.output("FAKE_GPU='NVIDIA A100-SXM4-80GB' FAKE_SMS=108 " + command), mentions("A100"));
  CHECK(rig.run("touch bin/tilecast-runner.down bin/tilecast-torch-runner.down; " + command).status == 4);
}

TEST_CASE("--save stores the picks as predictions") {
  const FakeRig rig;
  rig.output("tilecast explore --impl triton --top 3 --save");
  CHECK(rig.select("(SELECT count(*) FROM predictions), (SELECT count(*) FROM measurements)") == "3,0\n");
}

TEST_CASE("--explain and --measured add to a prediction in every format") {
  const std::string command = "tilecast predict --n 50257 --k 768 --explain --measured 0.1ms";
  CHECK_THAT(printed_by(command + unwrapped),
             mentions("Breakdown") && mentions("pad n to 50304") && mentions("100 µs is impossible"));
  const json result = json::parse(printed_by(command + " --format json"))[0];
  CHECK(result["verdict"] == "impossible");
  CHECK(result["fixes"]["--n 50304"] ==
        json::parse(printed_by("tilecast predict --n 50304 --k 768 --format json"))[0]["time_us"]);
  CHECK_THAT(printed_by(command + " --format csv"),
             mentions(",best_fix_gain_pct,measured_us,verdict,verdict_reason\n"));

  const json rows = json::parse(printed_by(
      R"(printf 'm,measured_us\n4096,1\n4096,9000\n4096,\n4096,oom\n' | tilecast predict --cases - --measured --format json)"));
  CHECK(rows[0]["verdict"] == "impossible");
  CHECK(rows[1]["verdict"] == "headroom");
  CHECK_FALSE(rows[2].contains("verdict"));
  CHECK(rows[3]["verdict_reason"] == "measured_us must be a positive number");
  for (const char* options : {"--measured", "--measured soon", "--measured 5us --m 1,2"}) {
    CHECK(run_shell(std::string("tilecast predict ") + options).status == 2);
  }
}

TEST_CASE("--measured says when another timer or another unit would explain the figure") {
  const auto field = [](const std::string& options, const char* name) {
    return json::parse(printed_by("tilecast predict --mnk 1024 --format json " + options))[0][name];
  };
  const auto reason_for = [&](double figure) {
    return field("--measured " + std::to_string(figure), "verdict_reason").get<std::string>();
  };
  const double device_us = field("", "time_us");
  const double do_bench_us = field("--timer do_bench", "time_us");
  CHECK_THAT(reason_for(device_us), !mentions("would explain"));
  CHECK_THAT(reason_for(40 * device_us), !mentions("would explain"));
  CHECK_THAT(reason_for(do_bench_us), mentions("Another timer would explain it: --timer do_bench"));
  CHECK_THAT(reason_for(device_us / 1000), mentions("in milliseconds") && mentions("this case gives"));
  CHECK_THAT(reason_for(do_bench_us / 1000), mentions("in milliseconds") && mentions("--timer do_bench"));
}

TEST_CASE("scales pass over the 16-bit types of a list, and are an error on such a type alone") {
  const json both = json::parse(printed_by("tilecast predict --dtype bf16,fp8 --scaling row --quantize --format json"));
  CHECK((both[0]["scaling"].is_null() && both[1]["scaling"] == "row" && both[1]["quantize"] == 1));
  for (const char* options : {"--dtype bf16 --scaling row", "--quantize", "--group-size 64"})
    CHECK(run_shell(std::string("tilecast predict ") + options).status == 2);
}

TEST_CASE("--explain says for which rows fp8 and 4-bit weights pay") {
  const auto cause = [](const std::string& options) {
    return json::parse(printed_by("tilecast predict --explain --format json " + options))[0]["causes"].dump();
  };
  CHECK_THAT(cause("--dtype fp8 --scaling row --n 8192"), mentions("break-even"));
  CHECK_THAT(cause("--n 8192"), !mentions("break-even"));
  const auto text = [](const std::string& options) {
    return printed_by("tilecast predict --explain " + options + " | tr -s ' \\n' ' '");
  };
  CHECK_THAT(text("--dtype fp8 --scaling row --n 64 --k 256"), mentions("pays at none, the cast included"));
  CHECK_THAT(text("--hw a100 --weight-dtype int4 --n 28672 --k 8192"),
             mentions("pays at 1 to ") && !mentions("to 32768"));
}
