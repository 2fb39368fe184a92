// Spec files as JSON text.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/errors.hpp"
#include "base/input/json.hpp"
#include "base/input/text.hpp"
#include "base/suggest.hpp"
#include "model/hardware/keys.hpp"
#include "model/hardware/layer.hpp"

namespace tilecast {
namespace {

using Json = nlohmann::json;

constexpr int max_nesting = 8;
constexpr std::array<std::string_view, 7> origin_names{
    "user", "datasheet", "device query", "microbenchmark", "fit", "published measurement", "estimate"};

/// An object's own `origin`, such as "datasheet: whitepaper", or else the one around it.
Origin origin_of(const Json& object, const Origin& around) {
  if (!object.contains("origin")) return around;
  if (!object["origin"].is_string()) throw InputError(R"(an origin is text, such as "datasheet: the whitepaper")");
  const auto text = object["origin"].get<std::string_view>();
  const std::size_t colon = std::min(text.find(':'), text.size());
  const std::string kind = lower_case(trim(text.substr(0, colon)));
  const auto* found = std::ranges::find(origin_names, kind);
  if (found == origin_names.end()) throw InputError(unknown_name_message("origin", kind, origin_names));
  return {static_cast<Origin::Kind>(found - origin_names.begin()),
          std::string(trim(text.substr(std::min(colon + 1, text.size()))))};
}

SpecValue value_of(const Json& json, const std::string& key) {
  if (json.is_number()) return json.get<double>();
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_string()) return json.get<std::string>();
  if (json.is_array() && std::ranges::all_of(json, &Json::is_number)) return json.get<std::vector<double>>();
  if (json.is_array() && std::ranges::all_of(json, &Json::is_string)) return json.get<std::vector<std::string>>();
  throw InputError(fmt::format("{}: {} is not a value that it takes", key, quote(dump_json(json))));
}

void collect(const Json& json, const std::string& path, const Origin& around, std::vector<SpecEntry>& entries) {
  if (!json.is_object()) {
    if (find_entry(entries, path) != nullptr) throw InputError(quote(path) + " is given twice; keep one");
    const SpecKey& key = spec_key(path);
    entries.push_back({path, checked_value(key, value_of(json, path)), around});
    return;
  }
  const Origin origin = origin_of(json, around);
  for (const auto& [member, value] : json.items()) {
    if (member == "origin") continue;
    const std::string inner = path.empty() ? member : member == "value" ? path : fmt::format("{}.{}", path, member);
    collect(value, inner, origin, entries);
  }
}

void check_format(const Json& format) {
  if (!format.is_number() || format < 1 || format != std::floor(format.get<double>())) {
    throw InputError(fmt::format("format: {} is not a version; write {}", quote(dump_json(format)), spec_format));
  }
  if (format > spec_format) {
    throw InputError(fmt::format("it has format {}, and this tilecast reads up to {}; use a newer tilecast",
                                 dump_json(format), spec_format));
  }
}

std::string json_text(std::string_view text) { return dump_json(Json(text)); }

std::string json_value(const SpecValue& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return json_text(*text);
  if (std::holds_alternative<std::vector<double>>(value)) return "[" + to_text(value) + "]";
  const auto* words = std::get_if<std::vector<std::string>>(&value);
  return words == nullptr ? to_text(value) : dump_json(Json(*words));
}

}  // namespace

std::string_view name(Origin::Kind kind) { return origin_names.at(static_cast<std::size_t>(kind)); }

SpecLayer parse_layer(std::string_view text) {
  Json json = parse_json(text, max_nesting, NonFinite::refused);
  if (!json.is_object()) throw InputError(R"(a spec is a JSON object, such as {"extends": "h100", "sm.count": 144})");
  if (json.contains("format")) check_format(json["format"]);

  SpecLayer layer;
  if (json.contains("extends")) {
    if (json["extends"].is_string()) layer.extends = trim(json["extends"].get<std::string_view>());
    if (layer.extends.empty()) throw InputError("extends: give a shipped spec's name or a file's path");
  }
  json.erase("format");
  json.erase("extends");
  collect(json, "", {}, layer.entries);
  return layer;
}

std::string spec_json(std::span<const SpecEntry> entries, std::string_view extends) {
  std::string text = fmt::format("{{\n  \"format\": {}", spec_format);
  if (!extends.empty()) text += ",\n  \"extends\": " + json_text(extends);
  for (const auto& [key, value, origin] : entries) {
    const std::string source =
        fmt::format("{}{}{}", name(origin.kind), origin.source.empty() ? "" : ": ", origin.source);
    text += fmt::format(",\n  {}: ", json_text(key));
    text += origin == Origin{} ? json_value(value)
                               : fmt::format(R"({{"value": {}, "origin": {}}})", json_value(value), json_text(source));
  }
  return text + "\n}\n";
}

}  // namespace tilecast
