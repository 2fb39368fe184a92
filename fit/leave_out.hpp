#pragma once

#include <string>
#include <vector>

#include "fit/fitter.hpp"

namespace tilecast {

/// The simulator's mean error on an implementation's held-out rows, in percent.
struct LeftOutErrors {
  std::string implementation;
  int rows = 0;
  double left_out = 0;  ///< after a fit that has seen none of its rows
  double included = 0;  ///< after the same fit with them
};

/// For each of our own implementations. Every fit starts from the typical values, and makes so many passes.
std::vector<LeftOutErrors> leave_each_out(Fitter& fitter, int passes);

}  // namespace tilecast
