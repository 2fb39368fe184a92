#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/record.hpp"

// Between plain structs and records. Each struct has a table that names its members, and a field's name is spelt only
// there. Code fills and reads the struct; JSON, CSV, Python and the database take the record.
namespace tilecast {

/// How a member's value goes into a record.
enum class FieldForm {
  plain,       ///< an empty text or list is null, and a switch is 1 or 0
  never_null,  ///< an empty text or list stays what it is
  rounded,     ///< a real number becomes a count, where a count can hold it
};

/// A member's value as a record holds it. `T` is one of the types of `MemberOf`.
template <typename T>
Value field_value(const T& member, FieldForm form = FieldForm::plain);

/// The other way. A value of another kind leaves the member zero or empty.
template <typename T>
void read_value(const Value& value, T& member);

template <typename Row, typename T>
struct MemberPointer {
  T Row::* pointer = nullptr;
};

/// Points to a member of one of these types. A std::variant for each struct would add seconds to most compilations.
template <typename Row, typename... Types>
struct MemberAmong : MemberPointer<Row, Types>... {
  template <typename T, typename Owner>
  constexpr MemberAmong(T Owner::* member) {
    MemberPointer<Row, T>::pointer = member;
  }

  /// Null if the member is of another type.
  template <typename T>
  constexpr T Row::* as() const {
    return MemberPointer<Row, T>::pointer;
  }

  constexpr std::size_t size() const { return ((MemberPointer<Row, Types>::pointer ? sizeof(Types) : 0) + ...); }
  constexpr std::size_t alignment() const { return ((MemberPointer<Row, Types>::pointer ? alignof(Types) : 0) + ...); }

  Value value_in(const Row& row, FieldForm form) const { return value_among<Types...>(row, form); }

  template <typename T, typename... Others>
  Value value_among(const Row& row, FieldForm form) const {
    if constexpr (sizeof...(Others) > 0) {
      if (!as<T>()) return value_among<Others...>(row, form);
    }
    return field_value(row.*as<T>(), form);
  }

  void read(const Value& value, Row& row) const {
    ((MemberPointer<Row, Types>::pointer ? read_value(value, row.*MemberPointer<Row, Types>::pointer) : void()), ...);
  }
};

template <typename Row>
using MemberOf = MemberAmong<Row, double, Count, bool, std::string, Parts, std::optional<double>, std::optional<Count>,
                             std::optional<bool>, std::optional<std::string>>;

template <typename Row>
struct FieldOf {
  std::string_view name;
  MemberOf<Row> member;
  FieldForm form = FieldForm::plain;
};

/// Each struct specialises this with its `field_table`.
template <typename Row>
inline constexpr std::nullptr_t fields_of = nullptr;

/// The fields are in the order of the members. A table that is too short for its struct does not compile.
template <typename Row, std::size_t size>
consteval std::array<FieldOf<Row>, size> field_table(FieldOf<Row> (&&fields)[size]) {  // NOLINT(*-avoid-c-arrays)
  const auto aligned = [](std::size_t bytes, std::size_t unit) { return (bytes + unit - 1) / unit * unit; };
  std::size_t bytes = 0;
  for (const FieldOf<Row>& field : fields) bytes = aligned(bytes, field.member.alignment()) + field.member.size();
  if (aligned(bytes, alignof(Row)) != sizeof(Row)) throw std::logic_error("the table does not match its struct");
  return std::to_array(fields);
}

/// A member's name in records, as in `field_name(&Result::time_us)`.
template <typename Row, typename T>
consteval std::string_view field_name(T Row::* member) {
  for (const FieldOf<Row>& field : fields_of<Row>) {
    if (field.member.template as<T>() == member) return field.name;
  }
  throw std::logic_error("the member is not in its struct's table");
}

/// Sets a field of the record for each member.
template <typename Row>
void write_fields(const Row& row, Record& record) {
  for (const FieldOf<Row>& field : fields_of<Row>) record.set(field.name, field.member.value_in(row, field.form));
}

/// The same, and quicker, for a record that has none of them yet.
template <typename Row>
void append_fields(const Row& row, Record& record) {
  for (const FieldOf<Row>& field : fields_of<Row>) record.append(field.name, field.member.value_in(row, field.form));
}

/// Sets the same fields, to null.
template <typename Row>
void write_nulls(Record& record) {
  for (const FieldOf<Row>& field : fields_of<Row>) record.set(field.name, {});
}

/// A member whose field is null or missing is zero or empty.
template <typename Row>
Row read_fields(const Record& record) {
  Row row;
  for (const FieldOf<Row>& field : fields_of<Row>) field.member.read(record[field.name], row);
  return row;
}

enum class WithParts { no, yes };

/// The names of the fields of these structs, in order. A table of cells has no place for those that hold Parts.
template <typename... Rows>
std::vector<std::string> field_names(WithParts parts = WithParts::no) {
  std::vector<std::string> names;
  const auto add = [&]<typename Row>(const FieldOf<Row>& field) {
    if (parts == WithParts::yes || !field.member.template as<Parts>()) names.emplace_back(field.name);
  };
  const auto add_all = [&](const auto& fields) {
    for (const auto& field : fields) add(field);
  };
  (add_all(fields_of<Rows>), ...);
  return names;
}

}  // namespace tilecast
