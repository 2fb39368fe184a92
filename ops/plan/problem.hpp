#pragma once

#include <optional>
#include <string>

#include "base/dtype.hpp"
#include "ops/user_plans.hpp"

namespace tilecast {

/// A kernel that its user states as a plan.
struct PlanProblem {
  Kernel kernel = plan_kernel;
  DType dtype = DType::fp32;  ///< of its matrix instructions, if it has any
  std::string name;           ///< the path of its file
  std::string id;
  std::optional<UserPlan> opened;
};

}  // namespace tilecast
