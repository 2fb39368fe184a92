#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "model/options/records.hpp"
#include "model/spec/spec.hpp"

// Random questions, as a user would type them, so that a failure prints a command that repeats it.
namespace tilecast {

/// A whole number from `least` to `most`, both included. Low draws give the simplest cases.
using Draw = std::function<Count(Count least, Count most)>;

/// The same draws on every platform.
Draw seeded(unsigned seed);

struct Question {
  std::string hw;
  std::vector<Cell> cells;
  std::vector<std::string> settings;

  /// From options as on the command line: `--hw a100 --m 512 --set sm.count=2x`. Each takes a value.
  static Question of(std::string_view options);

  Case request() const { return make_case(cells); }
  Hardware hardware() const;
  std::string command() const;
};

/// Any kernel, implementation, GPU, type, layout and mask, with sizes up to `longest` and sometimes a pinned schedule.
/// The GPU may refuse it.
Question usual_question(const Draw& draw, Count longest);

/// Sizes, schedules and `--set` values from all over the ranges that the option and key tables accept. It may be
/// malformed as a whole.
Question extreme_question(const Draw& draw);

}  // namespace tilecast
