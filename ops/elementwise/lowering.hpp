#pragma once

#include "ops/elementwise/geometry.hpp"
#include "ops/shared/stream.hpp"

namespace tilecast {

/// Throws an InputError for a problem that no implementation could run.
void require_well_formed(const ElementwiseProblem& problem);

/// One for each element and each operation that computes something.
Count chain_flops(const ElementwiseProblem& problem);

/// PyTorch's launch for the chain, or one for each of its operations if they are not fused.
Lowered lower_chain(const Request<ElementwiseProblem>& request);

}  // namespace tilecast
