#include <algorithm>
#include <cmath>
#include <fstream>

#include "analysis/evaluate.hpp"
#include "fit/fitter.hpp"
#include "ops/attention/problem.hpp"
#include "ops/gemm/problem.hpp"
#include "ops/implementations.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch.hpp"

using namespace tilecast;

namespace {

const std::string source_dir = TILECAST_SOURCE_DIR;

Parameter parameter(double& value, double least, double most, std::size_t terms) {
  Parameter made{value, least, most, 0, 0, 0.01, [&value](double next) { value = next; }};
  for (std::size_t term = 0; term < terms; ++term) made.terms.push_back(term);
  return made;
}

const TuningKey& key(std::string_view name) { return *std::ranges::find(tuning_keys(), name, &TuningKey::name); }

/// Attention cases timed by the model itself, with `first_fetches` changed. Every third is held out, and `spoiled`
/// times slower.
std::vector<Sample> samples_with_fetches(double first_fetches, double spoiled, const Hardware& gpu) {
  FittedConstants truth = FittedConstants::shipped();
  truth.set("cudnn", key("first_fetches"), first_fetches);
  std::vector<Sample> samples;
  for (Count index = 0; index < 90; ++index) {
    Sample sample{.held_out = index % 3 == 0};
    const Count length = 128 * (1 + index % 11);
    sample.request.problem = AttentionProblem{.batch = 1 + index % 7,
                                              .heads = 16,
                                              .kv_heads = 16,
                                              .seq_q = length,
                                              .seq_kv = length,
                                              .head_dim = index % 2 == 0 ? 64 : 128};
    const PricedPlan plan = std::get<PricedPlan>(lower(sample.request, gpu, truth));
    sample.time_us = evaluate(plan, gpu, {}, Engine::sim).time_us * (sample.held_out ? spoiled : 1);
    samples.push_back(sample);
  }
  return samples;
}

}  // namespace

TEST_CASE("the search finds a line through points, whatever one outlier says") {
  double slope = 0;
  double offset = 0;
  std::vector parameters{parameter(slope, -1, 1, 10), parameter(offset, -1, 1, 10)};
  const auto error = [&](std::size_t x) { return (slope - 0.3) * x / 10 + (offset - 0.2) - (x == 4 ? 5 : 0); };
  minimise(parameters, {std::vector(10, 1.0), error}, 100);
  CHECK(slope == Approx(0.3).margin(0.01));
  CHECK(offset == Approx(0.2).margin(0.01));
}

TEST_CASE("the search stops at a bound") {
  double value = 0;
  std::vector parameters{parameter(value, 0, 1, 1)};
  minimise(parameters, {{1}, [&](std::size_t) { return value - 2; }}, 100);
  CHECK(value == 1);
}

TEST_CASE("a constant that presses against its bound does not hold back one that it is tied to") {
  double first = 0.5;
  double second = 0.5;
  std::vector parameters{parameter(first, 0, 1, 2), parameter(second, 0, 9, 2)};
  const auto error = [&](std::size_t term) { return term == 0 ? first + second - 3 : 0.1 * (first - 5); };
  minimise(parameters, {{1, 1}, error}, 10);
  CHECK(first == 1);
  CHECK(second == Approx(2).margin(0.01));
}

TEST_CASE("a standard error shrinks with the root of the rows, and is vast for constants that replace each other") {
  double alone = 0;
  double first = 0;
  double second = 0;
  const std::vector parameters{parameter(alone, -1, 1, 100), parameter(first, -1, 1, 200),
                               parameter(second, -1, 1, 200)};
  const auto error = [&](std::size_t term) {
    return (term < 100 ? alone : first + second) + (term % 2 == 0 ? 0.2 : -0.2);
  };
  const std::vector<double> errors = standard_errors(parameters, {std::vector(200, 1.0), error});
  CHECK(errors[0] == Approx(0.2 / 10).epsilon(0.01));
  CHECK(errors[1] > 100);
  CHECK(errors[2] > 100);
}

TEST_CASE("a constant that no measurement depends on goes to its typical value") {
  double value = 0.9;
  std::vector parameters{parameter(value, 0, 1, 1)};
  parameters.front().typical = 0.25;
  parameters.front().pull = 1;
  minimise(parameters, {{1}, [](std::size_t) { return 0.1; }}, 100);
  CHECK(value == Approx(0.25).margin(0.01));
}

TEST_CASE("a scan finds a step that has no slope") {
  double value = 0;
  Parameter scanned = parameter(value, 0, 1, 1);
  scan(scanned, [&](std::size_t) { return value > 0.595 && value < 0.605 ? 0.0 : 1.0; });
  CHECK(value == Approx(0.6));
}

TEST_CASE("a fit follows the fitted rows and never the held-out ones") {
  const Hardware gpu = load_hardware("h100");
  const auto fitted = [&](double spoiled) {
    Fitter fitter(samples_with_fetches(12, spoiled, gpu), gpu, FittedConstants::shipped(), {.families = {"cudnn"}}, 60);
    fitter.fit(0);
    fitter.fit(0);
    fitter.finish();
    return std::pair{fitter.errors().front(), fitter.constants().text_of("cudnn.json")};
  };
  const auto [errors, constants] = fitted(1);
  CHECK(errors.fitted_error < 2);
  CHECK(errors.held_out_error < 2);
  const auto [spoiled_errors, spoiled_constants] = fitted(2);
  CHECK(spoiled_errors.held_out_error == Approx(50).margin(2));
  CHECK(spoiled_constants == constants);
}

TEST_CASE("a row is held out by the CRC-32 of its cells joined with spaces, empty ones included") {
  std::string text = "kernel,batch,m,n,k,measured_us\n";
  for (int m = 1; m <= 12; ++m) text.append("gemm,,").append(std::to_string(m)).append(",64,64,3\n");
  const Scratch scratch;
  scratch.write("rows.csv", text);
  std::vector<Count> held_out;
  for (const Sample& sample : read_samples((scratch.folder() / "rows.csv").string())) {
    if (sample.held_out) held_out.push_back(sample.request.problem.as<GemmProblem>().m);
  }
  CHECK(held_out == std::vector<Count>{6, 7});  // from Python's zlib.crc32
}

TEST_CASE("about a quarter of a table is held out, with all the schedules of a problem together") {
  const std::vector<Sample> samples = read_samples(source_dir + "/validate/recorded/h100/gemm_tiles.csv");
  const auto held_out = std::ranges::count_if(samples, &Sample::held_out);
  CHECK(1.0 * held_out / samples.size() == Approx(0.25).margin(0.1));
  CHECK(held_out % 129 == 0);
  CHECK(std::ranges::all_of(read_samples(source_dir + "/validate/recorded/h200/held_out_suite_9.csv"),
                            &Sample::held_out));
}

TEST_CASE("a family has at most five constants, none on a bound, and the manual explains each") {
  std::ifstream file(source_dir + "/docs/model.md");
  const std::string manual(std::istreambuf_iterator<char>(file), {});
  for (const TuningKey& each : tuning_keys()) CHECK_THAT(manual, mentions("`" + std::string(each.name) + "`"));
  for (const auto& [name, family] : FittedConstants::shipped().families()) {
    INFO(name);
    CHECK(std::ssize(family.stated) <= most_family_constants);
    for (const TuningKey* stated : family.stated) {
      INFO(stated->name);
      CHECK(family.tuning.*stated->member > stated->least);
      CHECK(family.tuning.*stated->member < stated->most);
    }
  }
}
