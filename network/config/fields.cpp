#include "network/config/fields.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/errors.hpp"
#include "base/input/json.hpp"
#include "base/input/number.hpp"
#include "base/input/text.hpp"

namespace tilecast {
namespace {

/// NaN for anything that is no number, nor text that spells one.
double number_in(const nlohmann::json& value) {
  if (value.is_number()) return value.get<double>();
  return value.is_string() ? as_number(value.get<std::string>()).value_or(NAN) : NAN;
}

}  // namespace

const nlohmann::json* ConfigFields::find(std::string_view name) const {
  if (!object_->is_object()) return nullptr;
  if (const auto found = object_->find(name); found != object_->end()) return &*found;
  for (auto member = object_->begin(); member != object_->end(); ++member) {
    if (member.key().size() == name.size() && lower_case(member.key()) == name) return &*member;
  }
  return nullptr;
}

const nlohmann::json& ConfigFields::operator[](std::string_view name) const {
  static const nlohmann::json absent;
  const nlohmann::json* found = find(name);
  return found == nullptr ? absent : *found;
}

bool ConfigFields::has(std::string_view name) const { return !(*this)[name].is_null(); }

std::optional<Count> ConfigFields::optional(std::string_view name, Count least, Count most) const {
  if (!has(name)) return std::nullopt;
  const double number = number_in((*this)[name]);
  if (number < static_cast<double>(least) || number > static_cast<double>(most) || number != std::floor(number))
    refuse(name, fmt::format("a whole number from {} to {}", least, most));
  return static_cast<Count>(number);
}

Count ConfigFields::required(std::string_view name, Count most) const {
  if (const auto count = optional(name, 1, most)) return *count;
  refuse(name, "a whole number");
}

std::optional<double> ConfigFields::positive(std::string_view name) const {
  if (!has(name)) return std::nullopt;
  const double number = number_in((*this)[name]);
  if (!std::isfinite(number) || number <= 0) refuse(name, "a number above 0");
  return number;
}

bool ConfigFields::flag(std::string_view name, bool otherwise) const {
  if (has(name) && !(*this)[name].is_boolean()) refuse(name, "true or false");
  return has(name) ? (*this)[name].get<bool>() : otherwise;
}

bool ConfigFields::is_zero(std::string_view name) const { return !has(name) || number_in((*this)[name]) == 0; }

std::string ConfigFields::word(std::string_view name) const {
  if (has(name) && !(*this)[name].is_string()) refuse(name, "text");
  return has(name) ? lower_case(trim((*this)[name].get<std::string>())) : std::string();
}

std::size_t ConfigFields::choice(std::string_view name, std::span<const std::string_view> known) const {
  const auto found = std::ranges::find(known, word(name));
  if (found == known.end()) refuse(name, fmt::format("one of {}", fmt::join(known, ", ")));
  return found - known.begin();
}

std::vector<std::string> ConfigFields::texts(std::string_view name) const {
  if (has(name) && !(*this)[name].is_array()) refuse(name, "a list of names");
  std::vector<std::string> all;
  for (const nlohmann::json& item : (*this)[name]) {
    if (item.is_null() || item.is_object()) refuse(name, "a list of names");
    for (const nlohmann::json& text : item) {  // a single value is a range of itself
      if (!text.is_string()) refuse(name, "a list of names");
      all.emplace_back(trim(text.get_ref<const std::string&>()));
    }
  }
  return all;
}

ConfigFields ConfigFields::within(std::string_view name) const {
  if (has(name) && !(*this)[name].is_object()) refuse(name, "an object");
  return ConfigFields((*this)[name], path(name) + ".");
}

std::vector<std::pair<std::string, ConfigFields>> ConfigFields::each_within(std::string_view name) const {
  const ConfigFields outer = within(name);
  std::vector<std::pair<std::string, ConfigFields>> all;
  for (auto member = outer.json().begin(); member != outer.json().end(); ++member) {
    const std::string inner = outer.path(quote(member.key()));
    if (!member->is_object()) throw InputError(inner + " is not an object");
    all.emplace_back(member.key(), ConfigFields(*member, inner + "."));
  }
  return all;
}

void ConfigFields::refuse(std::string_view name, std::string_view wanted) const {
  if (!has(name)) throw InputError(fmt::format("the field '{}' is missing; it takes {}", path(name), wanted));
  const nlohmann::json& value = (*this)[name];
  const std::string given = value.is_string()         ? value.get<std::string>()
                            : value.is_number_float() ? fmt::format("{}", value.get<double>())
                                                      : dump_json(value);
  throw InputError(fmt::format("{}: {} is not {}", path(name), quote(given), wanted));
}

void ConfigFields::refuse_if_set(std::string_view name, std::string_view what) const {
  const nlohmann::json& value = (*this)[name];
  if (!value.empty() && value != false)
    throw InputError(fmt::format("{}: Tilecast does not model {}", path(name), what));
}

}  // namespace tilecast
