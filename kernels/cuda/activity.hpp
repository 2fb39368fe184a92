#pragma once

#include <string>
#include <vector>

#include "kernels/core/timing.hpp"

namespace tilecast {

/// Starts recording kernels, memsets and copies through CUPTI, unless it does already. Nsight Compute and
/// compute-sanitizer cannot share the device with it, so only timing calls this.
void record_activity();
void stop_recording_activity();

/// What the device finished since the last call, in start order. Synchronize first.
std::vector<Activity> take_activity();

std::string cupti_version();

}  // namespace tilecast
