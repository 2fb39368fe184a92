#pragma once

#include "model/case.hpp"
#include "model/fitted/tuning.hpp"
#include "model/hardware.hpp"
#include "model/plan/plan.hpp"
#include "model/prediction.hpp"
#include "sim/simulator.hpp"

namespace tilecast {

/// Times a plan that fits the GPU with either engine, and sums its launches up. The prediction's `impl` is left empty.
Prediction evaluate(const Plan& plan, const Hardware& hardware, const Conditions& conditions, Engine engine,
                    const FittedConstants& fitted = FittedConstants::shipped(), const SimulatorOptions& options = {});

}  // namespace tilecast
