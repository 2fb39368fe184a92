#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

// The library's parser and printer take seconds to compile, so other sources call these instances of them.
namespace tilecast {

/// `Infinity`, `-Infinity` and `NaN` are not JSON, but Python writes and reads them.
enum class NonFinite { refused, allowed };

/// A user's JSON, as `nlohmann::json` or `nlohmann::ordered_json`. Comments are allowed. Throws an InputError, to which
/// the caller adds the file's name, if the text is malformed, gives a key twice or nests more than `max_nesting` deep.
template <typename Json = nlohmann::json>
Json parse_json(std::string_view text, int max_nesting, NonFinite non_finite = NonFinite::allowed);

/// The same for JSON that we ship or write ourselves.
template <typename Json = nlohmann::json>
Json parse_own_json(std::string_view text) {
  constexpr int max_nesting = 16;
  return parse_json<Json>(text, max_nesting);
}

/// On one line, unless `indent` is given. Bytes that are not UTF-8 become replacement characters.
template <typename Json>
std::string dump_json(const Json& json, int indent = -1);

}  // namespace tilecast
