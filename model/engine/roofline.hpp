#pragma once

#include "model/hardware.hpp"
#include "model/plan/plan.hpp"

namespace tilecast {

/// The longer of two times at the datasheet's peak rates: the useful operations, and reading each input and writing
/// each output once through DRAM.
double roofline_us(const Plan& plan, const Hardware& hardware);

}  // namespace tilecast
