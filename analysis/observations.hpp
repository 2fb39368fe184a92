#pragma once

#include "ops/user_launches.hpp"

namespace tilecast {

/// Empties the `measured_` and `seen_` fields of a launch that is given other warps or stages than its own, since they
/// say nothing of those.
inline void drop_stale_observations(const Case& request, Record& extras) {
  if (request.problem.kernel != launch_kernel || extras.fields().empty()) return;
  const Schedule own = own_schedule(request.problem);
  const Schedule& asked = request.schedule;
  if (asked.warps.value_or(*own.warps) == own.warps && asked.stages.value_or(*own.stages) == own.stages) return;
  for (const Field& field : extras.fields()) {
    if (field.name.starts_with("measured_") || field.name.starts_with("seen_")) extras.set(field.name, {});
  }
}

}  // namespace tilecast
