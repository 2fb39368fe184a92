#include "model/cost/roofline.hpp"

#include <algorithm>

#include "model/cost/clock.hpp"
#include "model/cost/costs.hpp"

namespace tilecast {

const PricedLaunch& peak_launch(const PricedPlan& plan, const Hardware& hardware) {
  const auto rate = [&](const PricedLaunch& launch) {
    return launch.path == MatrixPath::fma ? 0 : matrix_flops_per_clock(launch, hardware);
  };
  const PricedLaunch& fastest = *std::ranges::max_element(plan.launches, {}, rate);
  return rate(fastest) > rate(plan.main()) ? fastest : plan.main();
}

RooflineTerms roofline_terms(const PricedPlan& plan, const Hardware& hardware, const Conditions& conditions) {
  const PricedLaunch& launch = peak_launch(plan, hardware);
  const double flops_per_us =
      hardware.sm.count * matrix_flops_per_clock(launch, hardware) * highest_clock_mhz(launch, hardware, conditions);
  const Bytes bytes = plan.compulsory_read_bytes + plan.compulsory_write_bytes;
  const Bytes kept =
      std::min<Bytes>(conditions.cache == Cache::cold ? plan.compulsory_write_bytes : bytes, hardware.l2.size_bytes);
  return {flops_per_us, bytes, kept};
}

double roofline_us(const PricedPlan& plan, const Hardware& hardware, const Conditions& conditions) {
  const auto [flops_per_us, bytes, kept] = roofline_terms(plan, hardware, conditions);
  return std::max(plan.flops / flops_per_us, (bytes - kept) / (hardware.dram.bandwidth_gb_s * 1e3));
}

}  // namespace tilecast
