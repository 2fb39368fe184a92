#pragma once

#include <optional>
#include <string_view>

#include "model/lowering/request.hpp"
#include "model/space/space.hpp"

// The implementations of the memory-bound operators.
namespace tilecast {

Lowered lower_torch_elementwise(const Request& request);
Lowered lower_simt_elementwise(const Request& request);

/// Softmax and the norms.
Lowered lower_torch_rowwise(const Request& request);
Lowered lower_simt_rowwise(const Request& request);

Lowered lower_naive_transpose(const Request& request);
Lowered lower_simt_transpose(const Request& request);

ScheduleSpace simt_elementwise_space(const Request& request);
ScheduleSpace simt_rowwise_space(const Request& request);
ScheduleSpace transpose_space(const Request& request);

/// Refuses what a rule of model/memory/geometry.hpp objects to.
std::optional<Refusal> refusal_for(std::string_view impl, std::string_view objection);

/// Gives every launch the registers that the request pins, if it does.
Plan with_pinned_registers(Plan plan, const Request& request);

}  // namespace tilecast
