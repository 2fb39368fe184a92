#pragma once

#include <string_view>
#include <vector>

#include "ops/attention/problem.hpp"
#include "ops/operator.hpp"

// What the folder's other files give to its operator.cpp.
namespace tilecast {

/// All that the two passes have in common, which leaves out the implementations and the suites.
Operator attention_operator(Kernel kernel);

/// Whether an implementation takes values that are latent, or not as wide as the keys.
enum class Values { plain, any };

Implementation attention_implementation(std::string_view impl, Lowered (*lower)(const Request<AttentionProblem>&),
                                        ScheduleSpace (*space)(const Request<AttentionProblem>&),
                                        Values values = Values::plain);

/// What it costs to store the scores or to make them again, that a batch is ragged, and that heads stay apart.
std::vector<Cause> attention_causes(const Inquiry& subject, const PricedPlan& plan);
std::vector<Suggestion> smaller_kv_cache(const Inquiry& subject);

std::vector<SuiteFamily> attention_families();
std::vector<Race> attention_races();

}  // namespace tilecast
