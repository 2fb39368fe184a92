#pragma once

#include "model/cost/conditions.hpp"
#include "model/cost/priced_plan.hpp"
#include "model/hardware/hardware.hpp"

namespace tilecast {

/// The launch whose peak bounds the plan's operations: the main one, unless only others multiply matrices.
const PricedLaunch& peak_launch(const PricedPlan& plan, const Hardware& hardware);

/// The longer of two times at the datasheet's peak rates: the useful operations, and reading each input and writing
/// each output once through DRAM. What L2 can keep out of DRAM is left out, so that no kernel is faster: an L2's worth
/// of the output, or with a warm cache of anything.
double roofline_us(const PricedPlan& plan, const Hardware& hardware, const Conditions& conditions);

/// What goes into that, beside the plan's operations and DRAM's bandwidth.
struct RooflineTerms {
  double flops_per_us = 0;
  Bytes compulsory = 0;
  Bytes kept = 0;  ///< of those, by L2
};

RooflineTerms roofline_terms(const PricedPlan& plan, const Hardware& hardware, const Conditions& conditions);

}  // namespace tilecast
