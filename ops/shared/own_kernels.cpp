#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "ops/shared/own_kernels.hpp"
#include "ops/shared/parts.hpp"

namespace tilecast {

std::optional<Refusal> require_wgmma(const Hardware& hardware) {
  const bool has_instruction = std::ranges::count(hardware.tensor.instructions, TensorInstruction::wgmma) > 0;
  if (has_instruction && hardware.shared.bulk_copy) return std::nullopt;
  const char* lack = has_instruction             ? "lacks TMA"
                     : hardware.shared.bulk_copy ? "lacks that instruction"
                                                 : "has neither";
  return unsupported(fmt::format("wgmma needs Hopper's warpgroup instruction and TMA, and the {} {}; use --impl mma",
                                 hardware.product, lack));
}

Lowered fastest_in(ScheduleSpace space, const Context& request,
                   const std::function<Lowered(const Schedule&)>& lower_with) {
  space.give({{request.pinned}});
  std::optional<PricedPlan> best;
  double best_us = 0;
  for (Count index = 0; index < static_cast<Count>(space.size()); ++index) {
    const Schedule schedule = space.at(index);
    if (!space.why_pointless(schedule).empty()) continue;
    Lowered lowered = lower_with(schedule);
    PricedPlan* plan = std::get_if<PricedPlan>(&lowered);
    if (plan == nullptr || require_fit(*plan, request.hardware)) continue;
    // These kernels run at the power limit, where less traffic means more speed.
    const double time_us = rough_time_us(*plan, request.hardware, RoughClock::settled);
    if (best && time_us >= best_us) continue;
    best = std::move(*plan);
    best_us = time_us;
  }
  return best ? std::move(*best) : lower_with(request.pinned);
}

std::optional<Refusal> own_kernel_refusal(std::string_view impl, std::string_view objection, DType type,
                                          const Hardware& hardware) {
  const auto path = fastest_path(type, hardware);
  if (const auto* refusal = std::get_if<Refusal>(&path)) return *refusal;
  if (!hardware.shared.async_copy) {
    return unsupported(fmt::format("{} needs Ampere or later, and the {} is older", impl, hardware.product));
  }
  return refusal_for(impl, objection);
}

std::optional<Refusal> refusal_for(std::string_view impl, std::string_view objection) {
  if (objection.empty()) return std::nullopt;
  return unsupported(fmt::format("{} cannot run this case: {}", impl, objection));
}

}  // namespace tilecast
