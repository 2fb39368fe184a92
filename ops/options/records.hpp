#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/record.hpp"
#include "model/hardware/hardware.hpp"
#include "ops/case.hpp"
#include "ops/prediction.hpp"

// Cases from text, and cases and their answers as records.
namespace tilecast {

/// An option's value as it was typed, under the option's column name.
struct Cell {
  std::string name;
  std::string text;

  bool operator==(const Cell&) const = default;
};

/// The case that the cells describe. An option with no cell, or an empty one, takes its value from `fallbacks`, else
/// its default. Throws an InputError that names the option for a bad value, an unknown name, or a cell (but not a
/// fallback) that does not apply to the kernel.
Case make_case(std::span<const Cell> cells, std::span<const Cell> fallbacks = {});

/// Every option of the case's kernel, with defaults filled in. What the case leaves to the implementation is empty.
Record case_record(const Case& request);

/// The case in a record's option columns; other fields are passed over. Note that a result's `clock_mhz` and schedule
/// come back as a locked clock and a pinned schedule.
Case record_case(const Record& record);

/// `hw`, the case with the schedule that was used, the answer, and `error`. A refusal leaves the answer empty.
Record result_record(const Case& request, const Hardware& hardware, const Outcome& outcome);

/// The fields of `result_record` for any of these kernels, in order.
std::vector<std::string> result_columns(std::span<const Kernel> kernels);

/// A value as a cell's text; numbers keep all their digits. Parts have none.
std::string cell_text(const Value& value);
void append_cell_text(const Value& value, std::string& text);

}  // namespace tilecast
