#pragma once

#include <functional>

#include "ops/moe/problem.hpp"
#include "ops/request.hpp"

namespace tilecast {

using GroupedLowering = std::function<Lowered(const Request<GroupedGemmProblem>&)>;

/// The launches of a whole layer around its two GEMMs. Those are named "gate_up", which is the main one, and "down".
Lowered lower_layer(const Request<MoeProblem>& request, const GroupedLowering& lower_matmul);

}  // namespace tilecast
