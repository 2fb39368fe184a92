// Whatever `verify` takes can be written, read back, priced and timed.
#include <cmath>

#include "analysis/evaluate.hpp"
#include "base/errors.hpp"
#include "model/cost/price.hpp"
#include "model/plan/json.hpp"
#include "model/plan/verify.hpp"
#include "ops/options/options.hpp"
#include "tests/support/answers.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/random_plans.hpp"

namespace tilecast {
namespace {

bool is_verified(const Plan& plan) try {
  verify(plan);
  return true;
} catch (const InputError&) {
  return false;
}

void check_figures_are_sound(const Prediction& answer, const Hardware& gpu) {
  const Record record = result_record({}, gpu, answer);
  for (const auto& [name, value] : record.fields()) {
    const auto* number = std::get_if<double>(&value);
    if (number != nullptr && (!std::isfinite(*number) || *number < 0)) FAIL_CHECK(name << " is " << *number);
  }
  double parts_us = 0;
  for (const TimeShare& share : answer.breakdown) parts_us += share.time_us;
  CHECK(answer.time_us > 0);
  CHECK(parts_us == Approx(answer.time_us));
}

TEST_CASE("a random plan that is verified reads back the same, and has sound figures from both engines") {
  const PlanSizes sizes = GENERATE(PlanSizes::usual, PlanSizes::extreme);
  const Draw draw = seeded(1);
  const std::array gpus{Question{"h100"}.hardware(), Question{"a100"}.hardware(), Question{"b200"}.hardware()};
  for (int timed = 0; timed < 150;) {
    const Plan plan = random_plan(draw, sizes);
    if (!is_verified(plan)) continue;
    const std::string written = plan_json(plan);
    const Hardware& gpu = gpus[draw(0, 2)];
    const Conditions conditions{.cache = draw(0, 3) == 0 ? Cache::warm : Cache::cold,
                                .load = draw(0, 3) == 0 ? Load::sustained : Load::burst};
    CAPTURE(written, gpu.name, conditions.cache, conditions.load);
    const Plan back = parse_plan(written);
    REQUIRE(plan_json(back) == written);
    const auto priced = price(plan, gpu);
    if (!std::holds_alternative<PricedPlan>(priced)) continue;

    const Prediction by_formulas = evaluate(std::get<PricedPlan>(priced), gpu, conditions, Engine::model);
    check_figures_are_sound(by_formulas, gpu);
    try {
      check_figures_are_sound(evaluate(std::get<PricedPlan>(priced), gpu, conditions, Engine::sim), gpu);
    } catch (const InputError& too_long) {
      CHECK(sizes == PlanSizes::extreme);
      CHECK_THAT(too_long.what(), mentions("--engine model"));
    }
    const Prediction again = evaluate(std::get<PricedPlan>(price(back, gpu)), gpu, conditions, Engine::model);
    CHECK(result_record({}, gpu, again) == result_record({}, gpu, by_formulas));
    ++timed;
  }
}

TEST_CASE("a launch with next to nothing to do has sound figures") {
  const std::string action =
      GENERATE(R"({"work": {"alu": 1e-300}})", R"({"work": {"wavefronts": 1}})",
               R"({"loads": {"array": "a", "box": 1, "at": 5}})", R"({"stores": {"array": "a", "box": 1, "at": 5}})");
  const std::string persistent = GENERATE("false", "true");
  const std::string tiles = GENERATE("1", "1e6");
  CAPTURE(action, persistent, tiles);
  const Plan plan =
      parse_plan(R"({"format": 1, "arrays": {"name": "a", "dtype": "int4", "shape": 1},
                                   "launches": {"grid": {"tiles": )" +
                 tiles + R"(, "persistent": )" + persistent + R"(}, "roles": {"prologue": )" + action + "}}}");
  const Hardware gpu = Question{"h100"}.hardware();
  for (const Engine engine : {Engine::model, Engine::sim})
    check_figures_are_sound(evaluate(std::get<PricedPlan>(price(plan, gpu)), gpu, {.cache = Cache::warm}, engine), gpu);
}

TEST_CASE("the engines agree on listed tiles whose steps add next to nothing") {
  const std::string persistent = GENERATE("false", "true");
  const std::string tiles = GENERATE("1", "100", "5000");
  const std::string step = GENERATE("1e-300", "1");
  CAPTURE(persistent, tiles, step);
  const Plan plan = parse_plan(
      R"({"format": 1, "arrays": {"name": "a", "dtype": "fp32", "shape": 1}, "launches": {"grid": {"tiles": [4, )" +
      tiles + R"(], "persistent": )" + persistent +
      R"(, "steps": {"count": 16, "table": [1, 16, 2, 4]}}, "roles": [
         {"warps": 4, "loop": {"work": {"alu": )" +
      step + R"(}}}, {"warps": 4, "prologue": {"work": {"special": 5000}}}]}})");
  const Hardware gpu = Question{"h100"}.hardware();
  const auto priced = std::get<PricedPlan>(price(plan, gpu));
  CHECK(evaluate(priced, gpu, {}, Engine::model).time_us ==
        Approx(evaluate(priced, gpu, {}, Engine::sim).time_us).epsilon(0.1));
}

TEST_CASE("the plans of the built-in kernels are verified, and read back to the same prediction") {
  const Draw draw = seeded(2);
  int read_back = 0;
  for (int drawn = 0; drawn < 600; ++drawn) {
    const Question question = usual_question(draw, 4096);
    if (is_collective(question.request().problem.kernel)) continue;
    const auto planned = Planned::of(question);
    if (!planned || !planned->plan.facts) continue;
    INFO(question.command());
    const Plan& facts = *planned->plan.facts;
    CHECK_NOTHROW(verify(facts));
    if (!is_verified(facts)) continue;
    const auto record_of = [&](const Plan& plan) {
      const Hardware& gpu = planned->hardware;
      return result_record({}, gpu, evaluate(std::get<PricedPlan>(price(plan, gpu)), gpu, {}, Engine::model));
    };
    CHECK(record_of(parse_plan(plan_json(facts))) == record_of(facts));
    ++read_back;
  }
  CHECK(read_back > 50);
}

TEST_CASE("a built-in kernel's plan, priced as a user's, has that kernel's roofline and memory") {
  const std::string options =
      GENERATE("--impl unfused", "--seq-q 1 --append-kv on", "--batch 64 --seq-q 1 --page-size 64",
               "--seq-q 1 --append-kv on --page-size 64");
  INFO(options);
  const Planned own = Planned::of(Question::of("--kernel flash_attn " + options)).value();
  const auto again = std::get<PricedPlan>(price(*own.plan.facts, own.hardware));
  const Prediction built_in = evaluate(own.plan, own.hardware, {}, Engine::model);
  const Prediction stated = evaluate(again, own.hardware, {}, Engine::model);
  CHECK(stated.roofline_us == Approx(built_in.roofline_us).epsilon(0.01));
  CHECK(stated.peak_memory_bytes == Approx(built_in.peak_memory_bytes).epsilon(0.02));
}

}  // namespace
}  // namespace tilecast
