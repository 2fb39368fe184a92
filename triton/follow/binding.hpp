#pragma once

#include <variant>
#include <vector>

#include "triton/ir/program.hpp"
#include "triton/launch.hpp"

namespace tilecast::triton {

/// What an argument of the IR is in a launch.
struct Binding {
  int argument = none;                 ///< of the launch, from which it comes
  std::variant<Count, double> number;  ///< unless it is that one's array itself
};

/// One for each argument of the IR, by position. Throws an InputError if the launch's arguments do not match them.
std::vector<Binding> bind_arguments(const KernelLaunch& launch);

}  // namespace tilecast::triton
