// The plans in examples/, against the times of their CUDA twins on an H100.
#include <algorithm>
#include <iterator>
#include <set>

#include "analysis/evaluate.hpp"
#include "model/cost/price.hpp"
#include "model/hardware/spec.hpp"
#include "model/plan/json.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/shell.hpp"

namespace tilecast {
namespace {

const std::string examples_folder = TILECAST_SOURCE_DIR "/examples/";

/// What the twin's arguments change.
Plan with_twin_sizes(Plan plan, const std::vector<std::int64_t>& sizes) {
  Launch& launch = plan.launches.front();
  std::vector<std::vector<std::int64_t>> shapes{sizes, sizes};
  if (plan.name == "swiglu") {
    shapes = {{sizes[0], sizes[2]}, {sizes[1], sizes[2]}, {sizes[1], sizes[2]}, {sizes[0], sizes[1]}};
    launch.grid.tiles = {sizes[0] / 128, sizes[1] / 64, 1, 1};
    launch.grid.steps.count = sizes[2] / 64;
  } else if (plan.name == "embedding_bag") {
    shapes = {{sizes[0], 128}, {32 * sizes[1]}, {sizes[1], 128}};
    launch.grid.tiles = {sizes[1] / 4, 1, 1, 1};
    launch.roles.front().loop.front().loads.front().gather = Indices{.count = 32 * sizes[1]};
  } else {
    launch.grid.tiles = {sizes[2] / 128, sizes[1] / 8, sizes[0] / 16, 1};
  }
  for (std::size_t array = 0; array < shapes.size(); ++array) plan.arrays.at(array).shape = shapes[array];
  return plan;
}

TEST_CASE("both engines predict the example plans within 15% of their twins, and other sizes within 20%") {
  const Hardware hardware = load_hardware("h100");
  std::istringstream table(file_contents(examples_folder + "measured.csv"));
  std::set<std::string> twins;
  std::string twin;
  std::string sizes;
  std::string measured_us;
  std::getline(table, twin);  // the header
  while (std::getline(table, twin, ',') && std::getline(table, sizes, ',') && std::getline(table, measured_us)) {
    CAPTURE(twin, sizes);
    const std::string path = examples_folder + twin + ".json";
    std::istringstream numbers(sizes);
    const Plan plan = with_twin_sizes(read_plan(path), {std::istream_iterator<std::int64_t>(numbers), {}});
    const bool as_written = twins.insert(twin).second;
    if (as_written) {
      CHECK(plan_json(plan) == plan_json(read_plan(path)));
      CHECK(std::ranges::count(file_contents(path), '\n') < 40);
    }
    const auto priced = std::get<PricedPlan>(price(plan, hardware));
    for (const Engine engine : {Engine::sim, Engine::model}) {
      CHECK(evaluate(priced, hardware, {}, engine).time_us / std::stod(measured_us) ==
            Approx(1).margin(as_written ? 0.15 : 0.2));
    }
  }
  CHECK(twins.size() == 3);
}

TEST_CASE("a stencil's halo comes from L2, unless its neighbours read it long before") {
  const Hardware hardware = load_hardware("h100");
  const auto passes_over_dram = [&](std::int64_t plane_side) {
    Plan plan{.arrays = {{"in", "fp32", {64, plane_side, plane_side}}}};
    Action action;
    for (const std::int64_t shift : {0, 1}) {
      action.loads.push_back(
          {"in", {{1, Affine(Affine::z) + shift}, {8, Affine(Affine::y, 8)}, {128, Affine(Affine::x, 128)}}});
    }
    plan.launches = {{.grid = {{plane_side / 128, plane_side / 8, 64, 1}}, .roles = {{.prologue = {action}}}}};
    const auto priced = std::get<PricedPlan>(price(plan, hardware));
    return evaluate(priced, hardware, {}, Engine::model).traffic.dram_read / (4.0 * 64 * plane_side * plane_side);
  };
  CHECK(passes_over_dram(512) == Approx(1).margin(0.03));
  CHECK(passes_over_dram(8192) == Approx(2).margin(0.03));
}

}  // namespace
}  // namespace tilecast
