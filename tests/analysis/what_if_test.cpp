#include <cmath>

#include "analysis/predict.hpp"
#include "model/hardware/spec.hpp"
#include "ops/options/options.hpp"
#include "ops/options/records.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/random_cases.hpp"

using namespace tilecast;

TEST_CASE("a plausible what-if gets a time for every kernel") {
  const std::vector<std::vector<std::string>> what_ifs{
      {"sm.count=1"},
      {"sm.count=7"},
      {"sm.count=1000"},
      {"dram.bandwidth_gb_s=0.1x"},
      {"dram.bandwidth_gb_s=10x", "dram.size_gib=10x"},
      {"l2.size_bytes=1MiB"},
      {"l2.size_bytes=1GiB", "l2.bandwidth_gb_s=4x"},
      {"shared.size_bytes=4x"},
      {"sm.registers=2x"},
      {"sm.special_results_per_clock=4x"},
      {"tensor.flops_per_clock=0.25x"},
      {"tensor.flops_per_clock=8x"},
      {"clock.boost_mhz=0.25x"},
      {"clock.boost_mhz=2x"},
      {"power.limit_w=100", "power.idle_w=20"},
      {"power.limit_w=4x"},
      {"links.nvlink_gb_s=0"},
      {"links.nvlink_gb_s=4x"},
  };
  const Spec base = shipped_spec(GENERATE("a100", "h100"));
  for (const std::vector<std::string>& settings : what_ifs) {
    const Hardware gpu = with_settings(base, settings).hardware;
    for (const std::string_view kernel : built_in_kernels()) {
      const Outcome outcome = predict(make_case(std::vector<Cell>{{"kernel", std::string(kernel)}}), gpu);
      const auto* answer = std::get_if<Prediction>(&outcome);
      const std::string refusal = answer == nullptr ? std::get<Refusal>(outcome).reason : "";
      CAPTURE(gpu.product, kernel, refusal);
      CHECK((answer != nullptr && std::isfinite(answer->time_us) && answer->time_us > 0));
    }
  }
}
