#include "fit/instructions.hpp"

#include <algorithm>
#include <set>

#include "model/hardware/spec.hpp"
#include "ops/gemm/problem.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch.hpp"

using namespace tilecast;

namespace {

const std::vector<CountedCase>& recorded_counts() {
  static const auto cases = read_counted_cases(TILECAST_SOURCE_DIR "/validate/recorded/h200/launch_counts.tsv");
  return cases;
}

std::vector<CountedCase> counts_of(std::string_view kernel) {
  std::vector<CountedCase> cases = recorded_counts();
  std::erase_if(cases,
                [&](const CountedCase& each) { return each.launches.size() > 1 || each.launches[0].kernel != kernel; });
  return cases;
}

// As docs/fitting.md states them.
constexpr double instructions_limit_pct = 11;
constexpr double l2_bytes_limit_pct = 18;
constexpr double plain_l2_bytes_limit_pct = 3;

/// Their bytes follow from their boxes, with little left to L1 or to multicast.
const std::set<std::string> plain_readers{"attention_combine", "attention_mma", "elementwise", "gemm_mma",
                                          "gemm_reduce",       "gemm_simt",     "gemm_wmma",   "transpose"};

}  // namespace

TEST_CASE("each kernel's plans execute the instructions and read the bytes that were counted") {
  const auto errors = count_errors(recorded_counts(), load_hardware("h200"), FittedConstants::shipped());
  CHECK(errors.size() >= 11);
  for (const CountErrors& each : errors) {
    INFO(each.kernel);
    CHECK(each.instructions < instructions_limit_pct);
  }
  // The counter has a multicast load once for each SM that receives it, and the plan once as L2 sends it.
  std::vector<CountedCase> alone = recorded_counts();
  std::erase_if(alone,
                [](const CountedCase& each) { return each.request.schedule.cluster.value_or(Cluster{}) != Cluster{}; });
  for (const CountErrors& each : count_errors(alone, load_hardware("h200"), FittedConstants::shipped())) {
    INFO(each.kernel);
    CHECK(each.l2_bytes < (plain_readers.contains(each.kernel) ? plain_l2_bytes_limit_pct : l2_bytes_limit_pct));
  }
}

TEST_CASE("a plan with a wrong fact does not pass for the counted kernel") {
  std::vector<CountedCase> cases = counts_of("gemm_wmma");
  for (CountedCase& each : cases) each.request.problem.as<GemmProblem>().k *= 2;
  const CountErrors errors = count_errors(cases, load_hardware("h200"), FittedConstants::shipped()).at(0);
  CHECK(errors.instructions > instructions_limit_pct);
  CHECK(errors.l2_bytes > l2_bytes_limit_pct);

  cases[0].launches.push_back(cases[0].launches[0]);
  CHECK_THROWS_WITH(count_errors(cases, load_hardware("h200"), FittedConstants::shipped()),
                    mentions("the plan has 1 launches, but 2 were counted"));
}

TEST_CASE("a launch executes each action for each warp, step, repeat and tile") {
  const Access row{.array = "x", .box = {{1024}}};  // eight requests of 512 bytes
  const Plan plan{.arrays = {{"x", "fp32", {1024}}}};
  const Launch launch{.grid = {.tiles = {5, 2, 1, 1}, .steps = {3}},
                      .roles = {{.warps = 4,
                                 .prologue = {{.loads = {row}, .work = {.alu = 7}}},
                                 .loop = {{.repeat = 2, .actions = {{.work = {.fma = 10, .barriers = 1}}}}}}}};
  const Executed executed = executed_by(plan, launch);
  CHECK(executed.alu == 10 * 4 * 7);
  CHECK(executed.fma == 10 * 4 * 3 * 2 * 10);
  CHECK(executed.all == executed.alu + executed.fma + 10 * 4 * 3 * 2 + 10 * 8);
}

TEST_CASE("the regression finds the pieces that made the counts, and keeps those that never ran") {
  const Hardware gpu = load_hardware("h200");
  FittedConstants truth = FittedConstants::shipped();
  for (Piece& piece : truth.counted.kernels.at("gemm_simt").pieces) piece = {piece.name, 3, 11, 0};
  std::vector<CountedCase> cases = counts_of("gemm_simt");
  for (CountedCase& each : cases) {
    const auto facts = counted_plan(each, gpu, truth)->facts;
    each.launches[0].executed = executed_by(*facts, facts->launches[0]);
  }
  const InstructionsFit fit = regress_instructions(cases, gpu, FittedConstants::shipped());
  for (const char* name : {"copy", "step", "result"}) {
    INFO(name);
    const Work found = fit.counts["gemm_simt"](name);
    CHECK(found.fma == Approx(3).margin(0.2));
    CHECK(found.alu == Approx(11).margin(0.2));
    CHECK(found.control == Approx(0).margin(0.2));
  }
  CHECK(std::ranges::count(fit.undecided, "gemm_mma.tile") == 1);
  CHECK(std::ranges::count(fit.undecided, "gemm_simt.copy") == 0);
  CHECK(fit.counts["gemm_mma"]("tile").alu == truth.counted["gemm_mma"]("tile").alu);
}

TEST_CASE("a table of counts that lacks a launch or a figure is refused with its line") {
  const Scratch scratch;
  const auto read = [&](const std::string& rows) {
    return read_counted_cases(scratch.write(
        "counts.csv", "m,seen_launch,seen_threads,seen_fma,seen_alu,seen_instructions,seen_l2_to_sm_bytes\n" + rows));
  };
  CHECK(read("64,0,32,1,2,9,32\n64,1,32,1,2,8,32\n").at(0).launches.at(1).executed.all == 8);
  CHECK_THROWS_WITH(read("64,0,32,1,2,9,32\n64,2,32,1,2,9,32\n"), mentions("3: seen_launch must count"));
  CHECK_THROWS_WITH(read("64,0,32,1,,9,32\n"), mentions("2: seen_alu must be a number"));
}
