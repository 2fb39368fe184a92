#pragma once

#include <optional>
#include <string>
#include <string_view>

// Numbers as spreadsheets save them: with a decimal point or a decimal comma, and with or without groups of thousands.
namespace tilecast {

/// Such a number reads the same everywhere.
bool all_digits(std::string_view text);

/// The decimal mark that a cell proves its file to use, as `1,5` and `1,234,567` do and `1,234` does not, unless it
/// must be `whole`.
std::optional<char> proven_decimal_mark(std::string_view cell, bool whole);

/// A number with a decimal point and no groups; any other text comes back as it is. Throws an InputError if the cell
/// has two readings and neither the file's `mark` nor the need for a whole number decides between them.
std::string plain_number(std::string_view cell, std::optional<char> mark, bool whole);

}  // namespace tilecast
