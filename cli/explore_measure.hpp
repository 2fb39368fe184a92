#pragma once

#include <span>
#include <vector>

#include "analysis/explore/study.hpp"
#include "cli/command.hpp"
#include "validate/rig.hpp"

// `explore --measure`.
namespace tilecast {

/// Throws an InputError if the case's implementation cannot be given a schedule.
void check_takes_schedule(const SourcedCase& source);

/// Times the picks of the cases on the rig's GPU, stores them as one run, and adds `measured_columns()` to their
/// records. Returns what makes the run a failure, if anything does. Throws a NoGpuError, and an InputError unless the
/// cases have one spec that describes the GPU.
std::vector<std::string> measure_picks(std::span<Explored> cases, Rig& rig, const Arguments& arguments);

std::vector<std::string> measured_columns();

}  // namespace tilecast
