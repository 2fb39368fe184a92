#include <cmath>

#include "analysis/evaluate.hpp"
#include "base/errors.hpp"
#include "model/cost/price.hpp"
#include "model/hardware/spec.hpp"
#include "model/plan/json.hpp"
#include "tests/fuzz/targets.hpp"

namespace tilecast::fuzz {

bool plan(std::string_view bytes) {
  Plan taken;
  try {
    taken = read_plan(file_of(bytes));
  } catch (const InputError&) {
    return false;
  }
  const std::string written = plan_json(taken);
  require(plan_json(parse_plan(written)) == written, "a written plan reads back the same");

  static const Hardware gpu = shipped_spec("h100").hardware;
  const auto priced = price(taken, gpu);
  if (!std::holds_alternative<PricedPlan>(priced)) return true;
  for (const Engine engine : {Engine::model, Engine::sim}) {
    try {
      const double time_us = evaluate(std::get<PricedPlan>(priced), gpu, {}, engine).time_us;
      require(std::isfinite(time_us) && time_us > 0, "a plan that fits has a time");
    } catch (const InputError&) {
      require(engine == Engine::sim, "only the simulator finds a plan too long");
    }
  }
  return true;
}

}  // namespace tilecast::fuzz
