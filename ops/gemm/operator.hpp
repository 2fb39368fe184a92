#pragma once

#include <vector>

#include "ops/gemm/problem.hpp"
#include "ops/operator.hpp"

// What the folder's other files give to its operator.cpp.
namespace tilecast {

/// What it costs that a chain runs in launches of its own, and the advice to fuse it.
std::vector<Cause> epilogue_causes(const Chain& chain, const Inquiry& subject, const PricedPlan& plan);
std::vector<Suggestion> epilogue_suggestions(const Inquiry& subject);
std::vector<Cause> gemm_causes(const Inquiry& subject, const PricedPlan& plan);

/// For which numbers of rows fp8 or narrow weights are faster than 16 bits throughout. Other types have no such cause.
std::vector<Cause> break_even_causes(const Inquiry& subject);

/// Whether any of its matrices has rows that are not aligned to the widest access.
bool has_unaligned_rows(const GemmProblem& matmul);

std::vector<SuiteFamily> gemm_families();
std::vector<Race> gemm_races();

}  // namespace tilecast
