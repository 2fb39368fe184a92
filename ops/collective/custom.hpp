#pragma once

#include "ops/collective/nccl.hpp"

// The serving engines' own all-reduce, in which each GPU reads its peers' buffers between two barriers.
namespace tilecast {

inline constexpr std::string_view custom_impl = "custom";

constexpr bool is_custom(Algorithm algorithm) {
  return algorithm == Algorithm::one_shot || algorithm == Algorithm::two_shot;
}

/// The kernel that the engines take for the size, unless the case pins one.
std::variant<NcclTransfer, Refusal> custom_transfer(const Fabric& fabric, const Case& request, const Hardware& hardware,
                                                    const NcclConstants& constants);

std::vector<Schedule> custom_schedules();

}  // namespace tilecast
