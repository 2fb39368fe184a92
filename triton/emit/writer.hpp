#pragma once

#include "triton/emit/pattern.hpp"

namespace tilecast::triton {

struct Written {
  Plan plan;
  std::vector<Pattern> patterns;  ///< of each access that touches anything
};

Written write_plan(const Compilation& compiled, Following& following);

}  // namespace tilecast::triton
