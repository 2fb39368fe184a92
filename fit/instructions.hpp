#pragma once

#include <span>
#include <string>
#include <vector>

#include "fit/launch_counts.hpp"

namespace tilecast {

struct InstructionsFit {
  InstructionCounts counts;
  std::vector<std::string> undecided;  ///< pieces that no launch runs, or only ever in step with others
};

/// Finds the instructions of every piece that `constants` names, from how often each launch runs it and from what the
/// launch executed in all. It reads no time. The present values settle only what the counts leave open.
InstructionsFit regress_instructions(std::span<const CountedCase> cases, const Hardware& hardware,
                                     FittedConstants constants);

}  // namespace tilecast
