#pragma once

#include <string>

#include "ops/gemm/epilogue_rules.hpp"
#include "ops/shared/facts.hpp"

namespace tilecast {

/// Adds a launch of our pooling kernel, for the `windows` of the array `in`. It and `out` have a row for each element.
void add_pool_launch(const ResultShape& windows, const std::string& in, const std::string& out,
                     const InstructionCounts& counts, Plan& plan);

}  // namespace tilecast
