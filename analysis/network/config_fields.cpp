#include "analysis/network/config_fields.hpp"

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "model/errors.hpp"
#include "model/input/number.hpp"
#include "model/input/text.hpp"

namespace tilecast {

using Json = nlohmann::json;

const Json* ConfigFields::find(std::string_view name) const {
  if (!object_.is_object()) return nullptr;
  if (const auto found = object_.find(name); found != object_.end()) return &*found;
  for (auto member = object_.begin(); member != object_.end(); ++member) {
    if (member.key().size() == name.size() && lower_case(member.key()) == name) return &*member;
  }
  return nullptr;
}

const Json& ConfigFields::operator[](std::string_view name) const {
  static const Json absent;
  const Json* found = find(name);
  return found == nullptr ? absent : *found;
}

bool ConfigFields::has(std::string_view name) const { return !(*this)[name].is_null(); }

std::optional<Count> ConfigFields::optional(std::string_view name, Count least, Count most) const {
  if (!has(name)) return std::nullopt;
  const Json& value = (*this)[name];
  const double number = value.is_number() ? value.get<double>() : as_number(word(name)).value_or(-1);
  if (number < static_cast<double>(least) || number > static_cast<double>(most) || number != std::floor(number))
    refuse(name, fmt::format("a whole number from {} to {}", least, most));
  return static_cast<Count>(number);
}

Count ConfigFields::required(std::string_view name, Count most) const {
  if (const auto count = optional(name, 1, most)) return *count;
  throw InputError(fmt::format("the field '{}' is missing", name));
}

bool ConfigFields::flag(std::string_view name, bool otherwise) const {
  if (has(name) && !(*this)[name].is_boolean()) refuse(name, "true or false");
  return has(name) ? (*this)[name].get<bool>() : otherwise;
}

bool ConfigFields::is_zero(std::string_view name) const { return (*this)[name] == 0; }

std::string ConfigFields::word(std::string_view name) const {
  return (*this)[name].is_string() ? (*this)[name].get<std::string>() : std::string();
}

std::string ConfigFields::class_name() const {
  const Json& classes = (*this)["architectures"];
  return classes.is_array() && !classes.empty() && classes[0].is_string() ? classes[0].get<std::string>() : "";
}

void ConfigFields::refuse(std::string_view name, std::string_view wanted) const {
  const std::string given = (*this)[name].dump(-1, ' ', false, Json::error_handler_t::replace);
  throw InputError(fmt::format("{}: {} is not {}", name, quote(given), wanted));
}

}  // namespace tilecast
