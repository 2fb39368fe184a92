#pragma once

#include "model/plan/plan.hpp"

namespace tilecast {

/// Throws an InputError for a plan that is malformed on any GPU, or past the limits of model/plan/limits.hpp. The
/// message names the field by its path, and the remedy. Whatever passes can be priced, and given to either engine.
void verify(const Plan& plan);

}  // namespace tilecast
