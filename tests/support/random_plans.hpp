#pragma once

#include "model/plan/plan.hpp"
#include "ops/drawer.hpp"

namespace tilecast {

enum class PlanSizes {
  usual,
  extreme,  ///< from all over the ranges that `verify` takes
};

/// A plan that may use any member. Its parts are joined at random, so `verify` may refuse it.
Plan random_plan(const Draw& draw, PlanSizes sizes);

}  // namespace tilecast
