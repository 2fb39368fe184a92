// Times the prediction of Triton launches on one core, in CPU time. Each launch reads its own IR and values anew.
// Usage: launch_bench [FILE.jsonl], by default the recorded launches.

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <vector>

#include "analysis/predict.hpp"
#include "model/hardware/spec.hpp"
#include "ops/launch/problem.hpp"
#include "triton/launch_file.hpp"

namespace tilecast {
namespace {

constexpr double median_budget_ms = 2;
constexpr double slowest_budget_ms = 100;

bool report(triton::LaunchFile& file, Engine engine) {
  const Hardware hardware = shipped_spec("h100").hardware;
  std::vector<double> times_ms;
  for (std::size_t index = 0; index < file.size(); ++index) {
    file.forget();
    const std::clock_t start = std::clock();
    const LaunchProblem problem{.opened = std::make_shared<const triton::KernelLaunch>(file.launch(index).launch)};
    predict({.problem = problem, .engine = engine}, hardware);
    times_ms.push_back(1e3 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
  }
  const std::size_t slowest_line = file.line_of(std::ranges::max_element(times_ms) - times_ms.begin());
  std::ranges::sort(times_ms);
  const double median_ms = times_ms[times_ms.size() / 2];
  const bool holds = median_ms <= median_budget_ms && times_ms.back() <= slowest_budget_ms;
  fmt::print("{:6} {:8} {:9.2f} {:10.1f} {:7} {}\n", engine == Engine::sim ? "sim" : "model", file.size(), median_ms,
             times_ms.back(), slowest_line, holds ? "" : "OVER");
  return holds;
}

}  // namespace
}  // namespace tilecast

int main(int argc, char** argv) try {
  using namespace tilecast;
  triton::LaunchFile file(argc > 1 ? argv[1] : TILECAST_SOURCE_DIR "/validate/recorded/h100/launches.jsonl");
  fmt::print("engine launches median_ms slowest_ms on_line (budgets: {} and {} ms)\n", median_budget_ms,
             slowest_budget_ms);
  const bool model_holds = report(file, Engine::model);
  return report(file, Engine::sim) && model_holds ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}
