#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/units.hpp"

namespace tilecast {

/// Named numbers inside one field, such as the time breakdown. Only JSON output shows them.
using Parts = std::vector<std::pair<std::string, double>>;

/// A field's value; `std::monostate` is an empty cell.
using Value = std::variant<std::monostate, Count, double, std::string, Parts>;

struct Field {
  Field() = default;
  Field(std::string_view field_name, Value&& held) : name(field_name), value(std::move(held)) {}

  std::string name;
  Value value;

  bool operator==(const Field&) const = default;
};

/// One row of results under its column names, in order. The command line, files and the database all share it.
class Record {
 public:
  /// Replaces the field of that name, or appends one.
  void set(std::string_view name, Value value);

  /// Appends a field whose name the record is known not to have.
  void append(std::string_view name, Value&& value);

  void reserve(std::size_t fields) { fields_.reserve(fields); }

  /// The field's value, which is empty if there is no such field.
  const Value& operator[](std::string_view name) const;

  const std::vector<Field>& fields() const { return fields_; }
  bool operator==(const Record&) const = default;

 private:
  std::vector<Field> fields_;
};

}  // namespace tilecast
