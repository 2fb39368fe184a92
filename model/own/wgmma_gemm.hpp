#pragma once

#include "model/lowering/request.hpp"
#include "model/space/space.hpp"

namespace tilecast {

/// Refuses a GPU on which our Hopper kernels cannot run.
std::optional<Refusal> require_wgmma(const Hardware& hardware);

/// The fastest plan, by the closed form, among the schedules of a space that agree with what the request pins. If none
/// is legal and fits, it is what `lower_with` makes of the pinned options alone.
Lowered fastest_in(ScheduleSpace space, const Request& request, Lowered (*lower_with)(const Schedule&, const Request&));

/// Whatever a request leaves open is chosen for speed, from the kernel's space.
Lowered lower_wgmma_gemm(const Request& request);

ScheduleSpace wgmma_gemm_space(const Request& request);

}  // namespace tilecast
