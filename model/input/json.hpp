#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace tilecast {

/// A user's JSON, which may have comments. Throws an InputError, to which the caller adds the file's name, if it is
/// malformed, gives a key twice or nests more than `max_nesting` deep. Time and memory follow the length of the text.
nlohmann::json parse_json(std::string_view text, int max_nesting);

}  // namespace tilecast
