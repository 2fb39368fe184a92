#include <algorithm>
#include <memory>

#include "analysis/predict.hpp"
#include "base/errors.hpp"
#include "fit/leave_out.hpp"
#include "ops/options/records.hpp"
#include "tests/support/catch.hpp"

using namespace tilecast;

namespace {

/// An H100 whose mechanisms have their typical values, but for the time that a launch takes to start.
Hardware starting_in(double ramp_us) {
  auto mechanisms = std::make_shared<Mechanisms>();
  for (const MechanismKey& key : mechanism_keys()) (*mechanisms).*key.member = key.typical;
  mechanisms->ramp_us = ramp_us;
  mechanisms->ramp_mib = 0.01;
  Hardware gpu = load_hardware("h100");
  gpu.mechanisms = std::move(mechanisms);
  return gpu;
}

/// Three kernels, timed by the simulator. Every third row is held out.
std::vector<Sample> simulated_samples(const Hardware& gpu) {
  std::vector<Sample> samples;
  for (int index = 0; index < 18; ++index) {
    const std::string size = std::to_string(96 * (1 + index));
    for (const std::vector<Cell>& cells :
         {std::vector<Cell>{{"kernel", "transpose"}, {"impl", "naive"}, {"rows", size}, {"cols", "512"}},
          {{"kernel", index % 2 == 0 ? "softmax" : "rmsnorm"}, {"impl", "simt"}, {"rows", size}, {"cols", "1024"}},
          {{"impl", "simt"}, {"dtype", "fp32"}, {"m", size}, {"n", "2048"}, {"k", "256"}}}) {
      const Case request = make_case(cells);
      samples.push_back({.request = request,
                         .time_us = std::get<Prediction>(predict(request, gpu)).time_us,
                         .held_out = index % 3 == 0});
    }
  }
  return samples;
}

Fitter fitter_of(std::vector<Sample> samples, const Hardware& start, std::size_t sample) {
  FitScope scope;
  for (const std::string_view name :
       {"stall_cycles", "fma_interference", "plain_latency_cycles", "tma_link_cost", "ramp_us"})
    scope.mechanisms.push_back(&*std::ranges::find(mechanism_keys(), name, &MechanismKey::name));
  return {std::move(samples), start, FittedConstants::shipped(), scope, sample};
}

void settle(Fitter& fitter) {
  for (int round = 0; round < 5; ++round) fitter.fit(0);
  fitter.finish();
}

Estimate estimate_of(Fitter& fitter, std::string_view name) {
  const std::vector<Estimate> all = fitter.estimates();
  return *std::ranges::find(all, name, &Estimate::name);
}

}  // namespace

TEST_CASE("the fit of mechanisms finds a constant again, says which it cannot, and ignores held-out rows") {
  std::vector<Sample> samples = simulated_samples(starting_in(1));
  Fitter clean = fitter_of(samples, starting_in(0.1), 10);
  settle(clean);
  CHECK(clean.mechanisms().ramp_us == Approx(1).margin(0.1));
  CHECK(estimate_of(clean, "ramp_us").is_identified());
  const Estimate unused = estimate_of(clean, "tma_link_cost");
  CHECK_FALSE(unused.is_identified());
  CHECK(unused.value == unused.typical);
  REQUIRE(clean.errors().size() == 3);
  for (const FitErrors& errors : clean.errors()) {
    CHECK(errors.fitted_rows == 10);
    CHECK(errors.held_out_rows == 6);
    CHECK(errors.held_out_error < 1.5);
  }

  for (Sample& sample : samples) *sample.time_us *= sample.held_out ? 2 : 1;
  Fitter spoiled = fitter_of(samples, starting_in(0.1), 10);
  settle(spoiled);
  for (const MechanismKey& key : mechanism_keys())
    CHECK(spoiled.mechanisms().*key.member == clean.mechanisms().*key.member);
  CHECK(spoiled.errors().front().held_out_error == Approx(50).margin(1));
}

TEST_CASE("a mechanism that the times would make negative stops at zero, and is marked") {
  Fitter fitter = fitter_of(simulated_samples(starting_in(-0.5)), starting_in(0.1), 6);
  settle(fitter);
  CHECK(fitter.mechanisms().ramp_us == 0);
  CHECK(estimate_of(fitter, "ramp_us").on_a_bound);
  CHECK_FALSE(estimate_of(fitter, "tma_link_cost").on_a_bound);
}

TEST_CASE("an implementation that is left out owes nothing to its own rows, or to the GPU's mechanisms") {
  std::vector<Sample> samples = simulated_samples(starting_in(1));
  Fitter first = fitter_of(samples, starting_in(0.1), 6);
  const LeftOutErrors clean = leave_each_out(first, 12).front();
  CHECK(clean.implementation == "gemm simt");
  CHECK(clean.rows == 6);
  CHECK(clean.left_out < 3);

  for (std::size_t gemm = 2; gemm < samples.size(); gemm += 3)
    *samples[gemm].time_us *= samples[gemm].held_out ? 1 : 1.5;
  Fitter second = fitter_of(samples, starting_in(1), 6);
  const LeftOutErrors spoiled = leave_each_out(second, 12).front();
  CHECK(spoiled.left_out == Approx(clean.left_out));
  CHECK(spoiled.included > clean.included + 5);
}

TEST_CASE("mechanisms are not fitted to nothing") { CHECK_THROWS_AS(fitter_of({}, starting_in(0.1), 6), InputError); }
