#pragma once

#include <string>
#include <string_view>
#include <vector>

// JSON in few lines, none of them long. The library prints either one line, or a line for each number.
namespace tilecast {

struct JsonNode {
  std::string line;  ///< all of it, on one line
  std::vector<JsonNode> parts;
  std::string label;  ///< of an object's member, with its colon

  static JsonNode list(std::vector<JsonNode> items);
  static JsonNode object(std::vector<JsonNode> members);

  /// The text must have no control characters.
  static JsonNode quoted(std::string_view text);

  JsonNode named(std::string_view name) &&;

  /// With a line end after the last line.
  std::string laid_out() const;
};

}  // namespace tilecast
