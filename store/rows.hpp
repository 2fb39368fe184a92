#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <string>

#include "base/record.hpp"

// What the results database holds (docs/database.md). An empty string is stored as NULL.
namespace tilecast {

inline Record record_of(std::initializer_list<Field> fields) {
  Record record;
  for (const auto& [name, value] : fields) record.set(name, value);
  return record;
}

/// One use of a command. The database fills in `id` and the two times.
struct Run {
  Count id = 0;
  std::string started_at;   ///< UTC, as 2026-12-01T09:30:00Z
  std::string finished_at;  ///< empty while it goes on, and if it was interrupted
  std::string command;
  std::string arguments;
  std::string tag;
  std::string tool_version;
  std::string gpu;  ///< as the driver names it; empty if nothing was measured
  Record versions;  ///< of the driver and the libraries
  std::string timing_method;
};

/// Of a launch's prediction: the id of the plan that it was predicted from.
inline constexpr std::string_view made_plan_field = "made_plan";

/// A case with what is known of it. The database fills in `id`, `run_id` and `hw`.
struct StoredCase {
  Count id = 0;
  Count run_id = 0;
  Count spec_id = 0;
  std::string hw;
  std::string kernel;
  std::string impl;
  std::string family;
  Record problem;                     ///< with its conditions; read back in the order of the names
  Record schedule;                    ///< what the kernel was given, and never a guess at a library's own choice
  Record given;                       ///< the user's other columns, such as `label`
  std::optional<Record> prediction;   ///< has `time_us` or `error`
  std::optional<Record> measurement;  ///< has `error` if it failed

  /// The JSON of a user's plan or of a launch's, which is kept once under its id. It is not read back with the case.
  std::shared_ptr<const std::string> plan;

  /// Empty if no plan is stored for it.
  Value plan_id() const {
    return problem["plan_id"] != Value() || !prediction ? problem["plan_id"] : (*prediction)[made_plan_field];
  }
};

/// What a microbenchmark found.
struct Figure {
  std::string name;
  std::string unit;
  double measured = 0;
  std::optional<double> datasheet;

  bool operator==(const Figure&) const = default;
};

}  // namespace tilecast
