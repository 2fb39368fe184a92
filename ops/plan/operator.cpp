#include "ops/plan/operator.hpp"

#include "base/errors.hpp"
#include "base/input/text.hpp"
#include "model/cost/price.hpp"
#include "ops/options/access.hpp"

namespace tilecast {
namespace {

Value text_or_blank(const std::string& text) { return text.empty() ? Value() : Value(text); }

std::vector<ProblemOption> plan_options() {
  using P = PlanProblem;
  return {{"plan", "",
           problem_access<P>(
               OptionType::word, [](P& problem, std::string_view text) { problem.name = text; },
               [](const P& problem) { return text_or_blank(problem.name); }),
           "your own kernel, as a plan in JSON; it implies --kernel plan", "FILE.json"},
          {"plan_id", "",
           problem_access<P>(
               OptionType::word, [](P& problem, std::string_view text) { problem.id = lower_case(text); },
               [](const P& problem) { return text_or_blank(problem.id); }),
           "the letters that stand for a plan's contents; a plan with others is refused", "ID"}};
}

void check_opened(const PlanProblem& problem) {
  if (!problem.opened) throw InputError("kernel plan needs a plan; name its file with --plan");
}

Lowered lower_user_plan(const Request<PlanProblem>& request) {
  Plan plan = *request.problem.opened->plan;
  for (Launch& launch : plan.launches) launch.registers = request.pinned.registers.value_or(launch.registers);
  return price(std::move(plan), request.hardware);
}

std::string plan_name(const PlanProblem& problem) { return problem.name; }

}  // namespace

std::vector<Operator> plan_operators() {
  return {
      {.blank = PlanProblem{},
       .options = plan_options(),
       .implementations = {implementation<PlanProblem>("user", lower_user_plan)},
       .schedule = ScheduleForm::registers,
       .check = check_opened,
       .sizes_text = plan_name,
       .notes = {.beside_matrix = "other instructions, shared memory and barriers", .suggestions = plan_suggestions}}};
}

}  // namespace tilecast
