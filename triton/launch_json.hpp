#pragma once

#include <functional>

#include "base/record.hpp"
#include "triton/launch.hpp"

// One launch as JSON. Faults are InputErrors that name the member.
namespace tilecast::triton {

/// What the paths in a launch lead to.
struct LaunchFiles {
  std::function<std::shared_ptr<const Program>(const std::string&)> program;
  std::function<std::shared_ptr<const Contents>(const std::string&)> contents;
};

KernelLaunch parse_launch(std::string_view text, const LaunchFiles& files);

/// The members that pass through. There are none if the text is malformed.
Record parse_extras(std::string_view text);

Contents parse_contents(std::string_view text);

}  // namespace tilecast::triton
