#pragma once

#include <string>

#include "ops/elementwise/problem.hpp"
#include "ops/shared/facts.hpp"

namespace tilecast {

/// Adds a launch of our elementwise kernel, which applies `chain` to the array `in` and writes `out`. Both have a row
/// for each element. If the chain has a bias, the plan must have a vector of that name.
void add_chain_launch(const ElementwiseProblem& problem, const Chain& chain, const std::string& in,
                      const std::string& out, int warps, const InstructionCounts& counts, Plan& plan);

}  // namespace tilecast
