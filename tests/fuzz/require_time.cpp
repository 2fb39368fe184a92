#include <cmath>

#include "analysis/evaluate.hpp"
#include "base/errors.hpp"
#include "model/cost/price.hpp"
#include "model/hardware/spec.hpp"
#include "tests/fuzz/targets.hpp"

void tilecast::fuzz::require_time(const Plan& plan) {
  static const Hardware gpu = shipped_spec("h100").hardware;
  const auto priced = price(plan, gpu);
  if (!std::holds_alternative<PricedPlan>(priced)) return;
  for (const Engine engine : {Engine::model, Engine::sim}) {
    try {
      const double time_us = evaluate(std::get<PricedPlan>(priced), gpu, {}, engine).time_us;
      require(std::isfinite(time_us) && time_us > 0, "a plan that fits has a time");
    } catch (const InputError&) {
      require(engine == Engine::sim, "only the simulator finds a plan too long");
    }
  }
}
