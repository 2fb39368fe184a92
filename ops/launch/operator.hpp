#pragma once

#include <vector>

#include "ops/launch/problem.hpp"
#include "ops/operator.hpp"

// What the folder's files give to one another.
namespace tilecast {

/// The launch with what a schedule pins. The figures of a compile hold only for its own warps and stages.
triton::KernelLaunch scheduled(const LaunchProblem& problem, const Schedule& pinned);

/// Faults of the source, each with its line and its cost.
std::vector<Cause> launch_causes(const Inquiry& subject, const PricedPlan& plan);

/// The remedies of those faults.
std::vector<Suggestion> launch_suggestions(const Inquiry& subject);

}  // namespace tilecast
