#pragma once

#include <vector>

#include "analysis/explain/operators.hpp"

namespace tilecast {

std::vector<Cause> routing_causes(const Predicted& subject, const Plan& plan, const Hardware& hardware);
std::vector<Suggestion> narrower_experts(const Predicted& subject, const Hardware& hardware);

}  // namespace tilecast
