#pragma once

#include "analysis/explain/operators.hpp"

// What an explanation knows of epilogues and convolutions.
namespace tilecast {

std::vector<Cause> epilogue_causes(const Predicted& subject, const Plan& plan, const Hardware& hardware);
std::vector<Suggestion> epilogue_suggestions(const Predicted& subject, const Hardware& hardware);

/// These include the epilogue's.
std::vector<Cause> conv_causes(const Predicted& subject, const Plan& plan, const Hardware& hardware);
std::vector<Suggestion> conv_suggestions(const Predicted& subject, const Hardware& hardware);

}  // namespace tilecast
