#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "model/hardware/spec.hpp"
#include "ops/drawer.hpp"
#include "ops/options/records.hpp"
#include "tests/support/seeded.hpp"

// Random questions, as a user would type them, so that a failure prints a command that repeats it.
namespace tilecast {

/// All but those that need a user's file.
std::vector<std::string_view> built_in_kernels();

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
