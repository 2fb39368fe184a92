#include "ops/user_plans.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/errors.hpp"
#include "base/input/text.hpp"
#include "model/plan/json.hpp"
#include "model/plan/words.hpp"
#include "ops/options/options.hpp"
#include "ops/plan/problem.hpp"

namespace tilecast {
namespace {

UserPlan kept(Plan plan) {
  std::string id = plan_id(plan);
  auto json = std::make_shared<const std::string>(plan_json(plan));
  return {std::make_shared<const Plan>(std::move(plan)), std::move(json), std::move(id)};
}

const MatrixWork* first_matrix(const std::vector<Action>& actions) {
  for (const Action& action : actions) {
    if (const MatrixWork* matrix = action.work.matrix ? &*action.work.matrix : first_matrix(action.actions))
      return matrix;
  }
  return nullptr;
}

DType math_type(const Plan& plan) {
  for (const Launch& launch : plan.launches) {
    for (const Role& role : launch.roles) {
      for (const auto& phase : role_phases) {
        if (const MatrixWork* matrix = first_matrix(role.*phase.member)) return parse_dtype(matrix->dtype);
      }
    }
  }
  return PlanProblem().dtype;
}

}  // namespace

const UserPlan* user_plan(const Problem& problem) {
  const auto* own = problem.get_if<PlanProblem>();
  return own != nullptr && own->opened ? &*own->opened : nullptr;
}

std::string UserPlans::named(const std::string& value) try {
  if (!trim(value).starts_with('{')) return value;
  std::string names;
  for (Plan& plan : parse_plans(value)) {
    std::string stem = plan.name.empty() ? "plan" : plan.name;
    std::ranges::replace(stem, ',', ';');
    std::string name = fmt::format("<{}>", stem);
    if (plans_.contains(name)) name = fmt::format("<{}> {}", stem, plans_.size() + 1);
    names.append(names.empty() ? "" : ",").append(name);
    plans_.emplace(name, kept(std::move(plan)));
  }
  return names;
} catch (const InputError& error) {
  throw InputError(std::string("plan: ") + error.what());
}

const UserPlan& UserPlans::find(const std::string& name) {
  if (const auto found = plans_.find(name); found != plans_.end()) return found->second;
  return plans_.emplace(name, kept(read_plan(name))).first->second;
}

void UserPlans::open(Problem& problem, std::vector<Cell>& given) {
  if (problem.kernel != plan_kernel) return;
  auto& own = problem.as<PlanProblem>();
  if (own.name.empty()) return;
  const UserPlan& found = find(own.name);
  if (!own.id.empty() && own.id != found.id) {
    throw InputError(fmt::format("{} now has the plan_id {}, and not {}; leave plan_id out to predict it as it is",
                                 quote(own.name), found.id, quote(own.id)));
  }
  const DType type = math_type(*found.plan);
  if (std::ranges::count(given, "dtype", &Cell::name) > 0 && own.dtype != type) {
    throw InputError(fmt::format("{} computes in {}, and not {}; leave dtype out, and change the types in the plan",
                                 quote(own.name), name(type), name(own.dtype)));
  }
  own = {.dtype = type, .name = own.name, .id = found.id, .opened = found};
  given.insert(given.end(), {{"dtype", std::string(name(type))}, {"plan_id", found.id}});
}

}  // namespace tilecast
