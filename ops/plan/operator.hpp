#pragma once

#include <vector>

#include "ops/operator.hpp"
#include "ops/plan/problem.hpp"

// What the folder's other files give to its operator.cpp.
namespace tilecast {

/// Changes to the main launch that keep its results: slots, the order of tiles, and padded rows.
std::vector<Suggestion> plan_suggestions(const Inquiry& subject);

}  // namespace tilecast
