#pragma once

#include <variant>
#include <vector>

#include "base/refusal.hpp"
#include "model/cost/priced_plan.hpp"
#include "model/hardware/hardware.hpp"
#include "model/plan/plan.hpp"

namespace tilecast {

/// Of a block.
int threads_of(const Launch& launch);

/// The kernels that run just before a plan, where it is one of many.
struct Predecessor {
  std::vector<int> wrote;  ///< these arrays of the plan, which may so still be in L2
  bool filled_l2 = false;  ///< with their results
};

/// What a plan costs on a GPU, or why the GPU cannot run it. The plan must pass `verify`, and the result keeps it.
std::variant<PricedPlan, Refusal> price(Plan plan, const Hardware& hardware, const Predecessor& before = {});

}  // namespace tilecast
