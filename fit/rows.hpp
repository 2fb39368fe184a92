#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "fit/samples.hpp"
#include "ops/fitted/tuning.hpp"

namespace tilecast {

/// A sample in a fit.
struct FitRow {
  Sample sample;
  std::string family;  ///< whose constants its plan has, if any
  std::string group;   ///< its family, or else its implementation, with the way in which it was measured
  double weight = 1;
  Case picked;  ///< with the schedule that the implementation has chosen
};

/// At most `most` held-out rows of each group, and as many fitted ones from each of its tables, drawn with a fixed
/// seed. Those weigh as the root of their number, so that a few have a say in the constants that all share. Samples
/// that cannot run are left out.
std::vector<FitRow> draw_rows(std::vector<Sample> samples, const Hardware& hardware, const FittedConstants& constants,
                              std::size_t most);

}  // namespace tilecast
