#pragma once

#include "model/plan/plan.hpp"
#include "triton/compiler/axis_facts.hpp"

// The instructions of single elements, as the SASS of Triton 3.6 lists them for sm_90.
namespace tilecast::triton {

/// One after the other. The sum's `chains` keeps the time for which its instructions wait for one another.
Work operator+(Work sum, const Work& more);
Work operator*(double runs, Work work);

/// Those that a warp issues.
double instructions_in(const Work& work);

struct ElementCost {
  Work each;
  Work of_divisor;  ///< further ones for each different divisor
};

/// Of an elementwise operation without a region. `facts` may be empty for a value.
ElementCost element_cost(const Op& op, const Program& program, const std::vector<AxisFacts>& facts);

/// Of all the operations in a region, for one run of it.
Work combiner_cost(OpId op, const Program& program, const std::vector<AxisFacts>& facts);

}  // namespace tilecast::triton
