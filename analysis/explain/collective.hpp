#pragma once

#include <string>

#include "analysis/explain/explanation.hpp"

namespace tilecast {

/// A collective has no plan, so its explanation comes from its route.
Explanation explain_collective(const Predicted& subject, const Hardware& hardware);

/// Why the links cannot be that fast, or nothing.
std::string collective_objection(double measured_us, const Predicted& subject, const Hardware& hardware);

}  // namespace tilecast
