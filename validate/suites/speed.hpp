#pragma once

#include <string>
#include <vector>

#include "model/case.hpp"

namespace tilecast {

/// One of our kernels, with the schedule that Tilecast picks, and the libraries that it is timed beside.
struct Race {
  std::string group;  ///< races that are summed up by one geometric mean
  std::string shape;  ///< tells the races of a group apart
  Case ours;
  std::vector<Case> peers;
  bool needs_hopper = false;
};

/// What `--suite speed` measures.
std::vector<Race> races();

}  // namespace tilecast
