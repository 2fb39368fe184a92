#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/cost/priced_plan.hpp"
#include "model/hardware/hardware.hpp"
#include "model/plan/plan.hpp"
#include "ops/case.hpp"
#include "ops/fitted/tuning.hpp"

// What the hardware's counters show of each launch, and what a plan says that they should.
namespace tilecast {

/// Instructions of warps, over a whole launch.
struct Executed {
  double fma = 0;
  double alu = 0;
  double all = 0;
};

struct CountedLaunch {
  std::string kernel;
  Executed executed;
  Bytes l2_to_sm = 0;
  int threads = 0;
};

struct CountedCase {
  std::string where;  ///< the file and the line
  Case request;
  std::vector<CountedLaunch> launches;
};

/// Reads a table of scripts/count.py, which has a row for each launch. Throws an InputError for a row that lacks a
/// count or is out of its order.
std::vector<CountedCase> read_counted_cases(const std::string& path);

/// The case's plan, unless a library ran other kernels than those. For one of our own, it throws an InputError if the
/// launches are not as many as were counted.
std::optional<PricedPlan> counted_plan(const CountedCase& counted, const Hardware& hardware,
                                       const FittedConstants& constants);

Executed executed_by(const Plan& plan, const Launch& launch);

/// How far the plans of one kernel are from its counts: the mean over its launches, in percent.
struct CountErrors {
  std::string kernel;
  int launches = 0;
  double instructions = 0;
  double l2_bytes = 0;
};

std::vector<CountErrors> count_errors(std::span<const CountedCase> cases, const Hardware& hardware,
                                      const FittedConstants& constants);

}  // namespace tilecast
