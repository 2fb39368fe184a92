#pragma once

#include <vector>

#include "analysis/explain/operators.hpp"

// What holds the memory-bound kernels back.
namespace tilecast {

/// Sectors and bursts that a stride wastes, and paths that a warp takes in turn.
std::vector<Cause> elementwise_causes(const Predicted& subject, const Plan& plan, const Hardware& hardware);
std::vector<Suggestion> elementwise_suggestions(const Predicted& subject, const Hardware& hardware);

/// Scattered stores and bank conflicts.
std::vector<Cause> transpose_causes(const Predicted& subject, const Plan& plan, const Hardware& hardware);

}  // namespace tilecast
