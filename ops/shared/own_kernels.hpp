#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "ops/request.hpp"
#include "ops/space.hpp"

namespace tilecast {

/// Refuses a GPU on which our Hopper kernels cannot run.
std::optional<Refusal> require_wgmma(const Hardware& hardware);

/// Refuses a GPU that our kernels do not build for, or what `objection` says of the problem or the schedule.
std::optional<Refusal> own_kernel_refusal(std::string_view impl, std::string_view objection, DType type,
                                          const Hardware& hardware);

template <typename Typed>
std::optional<Refusal> own_kernel_refusal(std::string_view impl, std::string_view objection,
                                          const Request<Typed>& request) {
  return own_kernel_refusal(impl, objection, request.problem.dtype, request.hardware);
}

/// Refuses what a rule of a kernel's geometry objects to.
std::optional<Refusal> refusal_for(std::string_view impl, std::string_view objection);

/// The fastest plan, by the closed form, among the schedules of a space that agree with what the request pins. If none
/// is legal and fits, it is what `lower_with` makes of the pinned options alone.
Lowered fastest_in(ScheduleSpace space, const Context& request,
                   const std::function<Lowered(const Schedule&)>& lower_with);

}  // namespace tilecast
