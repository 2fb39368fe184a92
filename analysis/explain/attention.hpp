#pragma once

#include <vector>

#include "analysis/explain/explanation.hpp"
#include "model/plan/plan.hpp"

namespace tilecast {

/// What it costs to store the scores of attention, or to make them again, each beside the other way.
std::vector<Cause> score_causes(const Predicted& subject, const Plan& plan, const Hardware& hardware);

}  // namespace tilecast
