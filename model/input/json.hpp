#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace tilecast {

/// Throws an InputError, to which the caller adds the file's name, if the text is malformed, gives a key twice or nests
/// more than `max_nesting` deep. Comments are allowed. Time and memory follow the length of the text.
void check_json(std::string_view text, int max_nesting);

/// A user's JSON, once it has passed `check_json`.
template <typename Json = nlohmann::json>
Json parse_json(std::string_view text, int max_nesting) {
  check_json(text, max_nesting);
  return Json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
}

}  // namespace tilecast
