#pragma once

#include <vector>

#include "ops/grouped_gemm/problem.hpp"
#include "ops/operator.hpp"

// What the folder's other files give to its operator.cpp.
namespace tilecast {

/// One launch that multiplies each token's row by the weights of each of its experts. Throws an InputError if there
/// are fewer experts than a token goes to.
Lowered lower_triton_grouped_gemm(const Request<GroupedGemmProblem>& request);
Lowered lower_cutlass_grouped_gemm(const Request<GroupedGemmProblem>& request);

std::string_view usual_grouped_gemm(const GroupedGemmProblem& problem, const Hardware& hardware);

ScheduleSpace cutlass_grouped_gemm_space(const Request<GroupedGemmProblem>& request);
ScheduleSpace triton_grouped_gemm_space(const Request<GroupedGemmProblem>& request);

std::vector<Cause> routing_causes(const Inquiry& subject, const PricedPlan& plan);
std::vector<Suggestion> narrower_experts(const Inquiry& subject);

std::vector<SuiteFamily> expert_families();

}  // namespace tilecast
