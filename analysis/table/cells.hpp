#pragma once

#include <span>
#include <string>
#include <string_view>

#include "ops/options/records.hpp"

// What a table's cells say.
namespace tilecast {

/// Most cells do, and are then no word of any kind.
constexpr bool starts_with_digit(std::string_view cell) { return !cell.empty() && cell[0] >= '0' && cell[0] <= '9'; }

/// Empty, or what R, pandas, a database or a person writes for no value. A spreadsheet's `#N/A` is a value that went
/// missing, and `None` may be the value `none`; neither counts.
bool is_missing(std::string_view cell);

/// Text from a web page or a spreadsheet may have no-break spaces.
std::string with_plain_spaces(std::string_view text);

/// A row of missing cells, the rule under a Markdown table's header, or the fence around such a table.
bool is_void_row(std::span<const std::string> cells);

/// Whether the text is a value of the option, or of `hw`. Any text could be an implementation or a MIG profile.
bool takes_value(std::string_view option, std::string_view text, Kernel kernel);

/// Whether rows of the kernel can have the option, which may be `hw` or `mig`.
bool is_option_of(std::string_view option, Kernel kernel);

/// Whether the cells leave nothing of the option open: `mnk` sets `m`, and `m`, `n` and `k` together set `mnk`.
bool sets_option(std::span<const Cell> cells, std::string_view option, Kernel kernel);

}  // namespace tilecast
