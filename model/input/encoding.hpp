#pragma once

#include <optional>
#include <string>

namespace tilecast {

/// The text itself if it is UTF-8. Anything else is taken as Windows-1252, which Excel saves on a Western Windows.
std::string utf8_of_bytes(std::string text);

/// Takes the high byte of each unit first, and gives nothing for a broken pair of surrogates.
std::optional<std::string> utf8_of_utf16(std::string text);

}  // namespace tilecast
