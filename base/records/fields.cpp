#include "base/records/fields.hpp"

#include <cmath>
#include <type_traits>
#include <variant>

namespace tilecast {
namespace {

/// Empty if the value is of another kind. Whole and real numbers convert, since files and SQLite mix them.
template <typename T>
std::optional<T> value_as(const Value& value) {
  if constexpr (std::is_arithmetic_v<T>) {
    if (const auto* count = std::get_if<Count>(&value)) return static_cast<T>(*count);
    const auto* real = std::get_if<double>(&value);
    const bool fits = real != nullptr && (!std::is_same_v<T, Count> || std::abs(*real) <= max_count);
    return fits ? std::optional(static_cast<T>(*real)) : std::nullopt;
  } else {
    const auto* held = std::get_if<T>(&value);
    return held == nullptr ? std::nullopt : std::optional(*held);
  }
}

}  // namespace

template <typename T>
Value field_value(const T& member, FieldForm form) {
  if constexpr (requires { member.has_value(); }) {
    return member ? field_value(*member, form) : Value();
  } else if constexpr (std::is_same_v<T, double>) {
    const bool whole = form == FieldForm::rounded && member < static_cast<double>(max_count);
    return whole ? Value(static_cast<Count>(std::round(member))) : Value(member);
  } else if constexpr (std::is_integral_v<T>) {
    return Count{member};
  } else {
    return member.empty() && form != FieldForm::never_null ? Value() : Value(member);
  }
}

template <typename T>
void read_value(const Value& value, T& member) {
  if constexpr (requires { member.has_value(); }) {
    member = value_as<typename T::value_type>(value);
  } else {
    member = value_as<T>(value).value_or(T{});
  }
}

template Value field_value(const double&, FieldForm);
template Value field_value(const Count&, FieldForm);
template Value field_value(const bool&, FieldForm);
template Value field_value(const std::string&, FieldForm);
template Value field_value(const Parts&, FieldForm);
template Value field_value(const std::optional<double>&, FieldForm);
template Value field_value(const std::optional<Count>&, FieldForm);
template Value field_value(const std::optional<bool>&, FieldForm);
template Value field_value(const std::optional<std::string>&, FieldForm);

template void read_value(const Value&, double&);
template void read_value(const Value&, Count&);
template void read_value(const Value&, bool&);
template void read_value(const Value&, std::string&);
template void read_value(const Value&, Parts&);
template void read_value(const Value&, std::optional<double>&);
template void read_value(const Value&, std::optional<Count>&);
template void read_value(const Value&, std::optional<bool>&);
template void read_value(const Value&, std::optional<std::string>&);

}  // namespace tilecast
