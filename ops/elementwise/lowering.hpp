#pragma once

#include "ops/elementwise/geometry.hpp"
#include "ops/shared/stream.hpp"

namespace tilecast {

/// Throws an InputError for a problem that no implementation could run.
void require_well_formed(const ElementwiseProblem& problem);

/// One launch for the chain, or one for each of its operations if they are not fused. `warps` is as in a `Stream`.
PricedPlan lower_chain(const Request<ElementwiseProblem>& request, StreamCode code, int warps);

}  // namespace tilecast
