// An answer that is given back as a case table asks the same question.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/shell.hpp"

namespace {

struct ReadBack {
  Scratch folder;

  ShellResult run(const std::string& command) const {
    const ShellResult result = run_shell(command, folder);
    CAPTURE(command, result.err);
    REQUIRE(result.status == 0);
    return result;
  }
  void save(const std::string& command) const { run("tilecast " + command + " --format csv >first.csv"); }
  nlohmann::json predict(const std::string& options) const {
    return nlohmann::json::parse(run("tilecast predict --format json " + options).out).at(0);
  }
};

const std::string half_clock = " --set clock.boost_mhz=0.5x";
const std::string unfused_backward =
    "--kernel flash_attn_bwd --impl unfused --batch 8 --seq 597 --head-dim 64 --causal --stages 2 --warps 8";

}  // namespace

TEST_CASE_METHOD(ReadBack, "an answer read back pins neither its clock nor its estimated registers") {
  for (const std::string& question : {std::string("--tile 256x128x64"), unfused_backward}) {
    CAPTURE(question);
    const auto check = [&](const std::string& table) {
      for (const std::string& change : {std::string(), half_clock})
        CHECK(predict(fmt::format("--cases {}{}", table, change))["time_us"] == predict(question + change)["time_us"]);
    };
    save("predict " + question);
    check("first.csv");
    // Earlier versions did not list their estimates.
    run("sed 's/estimated_options,//; s/registers=[^,]*,//' first.csv >old.csv");
    check("old.csv");
    CHECK_THAT(run("tilecast predict --cases old.csv").err, mentions("clock_mhz and registers estimated again"));
  }
}

TEST_CASE_METHOD(ReadBack, "an answer read back keeps a clock and registers that were given, or edited since") {
  const std::string question = "--impl triton --clock-mhz 1200 --registers 200";
  save("predict " + question);
  CHECK(predict("--cases first.csv") == predict(question));
  CHECK(predict(question)["estimated_options"] == "none");

  folder.write("edited.csv", "m,clock_mhz,estimated_options\n64,900,clock_mhz=1664\n");
  CHECK(predict("--cases edited.csv")["clock_mhz"] == 900);
  folder.write("capped.csv", "m,clock_mhz,estimated_options\n64,900.2,clock_mhz=900(1000)\n");
  CHECK(predict("--cases capped.csv")["clock_mhz"] == 1000);
  folder.write("own.csv", "m,clock_mhz,time_us\n64,900,5\n");
  CHECK(predict("--cases own.csv")["clock_mhz"] == 900);
}

TEST_CASE_METHOD(ReadBack, "a pick of explore reads back with its schedule") {
  save("explore --impl triton --tile 64x64x32,64x32x32 --registers 120,128 --top 1");
  const nlohmann::json again = predict("--cases first.csv");
  CHECK((again["tile_m"] == 64 && again["registers"] >= 120));
  CHECK_THAT(again["estimated_options"].get<std::string>(), !mentions("registers"));
}

TEST_CASE_METHOD(ReadBack, "an option that reaches no row is reported") {
  save("predict --mnk 256");
  for (const std::string command : {"predict", "explore --top 1"}) {
    const std::string err = run("tilecast " + command + " --cases first.csv --hw a100 --mnk 64 --heads 2").err;
    CHECK_THAT(err, mentions("--hw 'a100' has no effect, since every row gives its own") && mentions("--mnk '64'"));
    CHECK_THAT(err, mentions("--heads '2' has no effect, since it applies to no row"));
  }
  CHECK(run("tilecast predict --cases first.csv --hw H100").err.empty());
  CHECK(run(R"(printf 'm,n\n8,8\n,8\n' | tilecast predict --cases - --m 64)").err.empty());
}
