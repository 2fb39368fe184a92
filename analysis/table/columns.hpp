#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/options/options.hpp"

namespace tilecast {

/// What a column of a case table is for.
struct Column {
  enum class Kind {
    option,    ///< an option, or `hw`
    label,     ///< text that passes through
    observed,  ///< `measured_*` or `seen_*`: passes through, as a number where it is one
    other,     ///< unknown: passes through as text, with a warning
    result,    ///< from earlier output; the new answer replaces it
    unnamed,
  };
  Kind kind = Kind::unnamed;
  std::string name;
  OptionType type = OptionType::word;
};

/// The option (or `hw`) that a heading names, in any letter case and with any separators.
std::optional<std::string_view> option_of_heading(std::string_view heading);

/// The option that a heading is probably meant for, though it does not name it: `seq` for `seqlen`.
std::optional<std::string_view> mistaken_option(std::string_view heading);

/// Throws an InputError for a heading that looks like a mistyped option, since passing it over would answer another
/// question than the one asked.
Column read_heading(std::string_view heading);

}  // namespace tilecast
