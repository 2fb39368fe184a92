#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/dtype.hpp"
#include "ops/user_launches.hpp"
#include "triton/launch.hpp"
#include "triton/repair.hpp"

namespace tilecast {

/// A launch of a user's Triton kernel.
struct LaunchProblem {
  Kernel kernel = launch_kernel;
  DType dtype = DType::fp32;    ///< of its first dot, or else of what it first loads
  std::string file;             ///< the path
  std::optional<Count> number;  ///< in that, from 1
  std::string name;             ///< of the kernel
  std::string id;
  std::shared_ptr<const triton::KernelLaunch> opened;
  triton::Repair repair;
};

}  // namespace tilecast
