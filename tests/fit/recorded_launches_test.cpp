// The launches of Triton kernels that were timed on an H100. No constant is fitted to their times.
#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/answers.hpp"
#include "base/records/result.hpp"
#include "tests/support/catch.hpp"

namespace tilecast {
namespace {

using LaunchesByProblem = std::map<std::string, std::vector<Result>>;

/// The share of the best measured speed that the best of the first picks gives away, on average.
double speed_lost_pct(LaunchesByProblem& problems, std::size_t picks) {
  double lost = 0;
  for (auto& [problem, launches] : problems) {
    std::ranges::stable_sort(launches, {}, &Result::time_us);
    const auto least_us = [](std::span<const Result> some) {
      return *std::ranges::min_element(some, {}, &Result::measured_us)->measured_us;
    };
    lost += 1 - least_us(launches) / least_us(std::span(launches).first(picks));
  }
  return 100 * lost / static_cast<double>(problems.size());
}

TEST_CASE("recorded launches of Triton kernels are predicted and ranked from their IR", "[long]") {
  CaseSource cases(
      {.options = {{"kernel", "launch"}, {"launch", TILECAST_SOURCE_DIR "/validate/recorded/h100/launches.jsonl"}}});
  REQUIRE(cases.size() == 1272);
  const double each_pct = 100.0 / 1272;
  LaunchesByProblem problems;
  double time_pct = 0;
  double registers_pct = 0;
  double other_shared_pct = 0;
  double in_range_pct = 0;
  answer_all(cases, [&](const Answer& answer) {
    const Result launch(answer.record);
    CAPTURE(answer.source.where, launch.error);
    REQUIRE(launch.error.empty());
    const auto seen = [&](const char* name) { return static_cast<double>(std::get<Count>(answer.record[name])); };
    time_pct += each_pct * std::abs(launch.time_us / *launch.measured_us - 1);
    registers_pct += each_pct * std::abs(*launch.registers / seen("seen_registers") - 1);
    if (std::abs(launch.shared_bytes - seen("seen_shared_bytes")) > 1024) other_shared_pct += each_pct;
    if (launch.time_low_us <= launch.measured_us && launch.measured_us <= launch.time_high_us) in_range_pct += each_pct;
    problems[cell_text(answer.record["problem"])].push_back(launch);
  });
  CHECK(time_pct <= 10);
  CHECK(speed_lost_pct(problems, 1) <= 5);
  CHECK(speed_lost_pct(problems, 3) <= 1.5);
  CHECK(other_shared_pct <= 6);
  CHECK(registers_pct <= 14);
  CHECK(in_range_pct >= 75);
}

}  // namespace
}  // namespace tilecast
