#include "base/record.hpp"

#include <algorithm>

#include "base/names.hpp"

namespace tilecast {

void Record::set(std::string_view name, Value value) {
  const auto found = find_named(fields_, name, &Field::name);
  if (found == fields_.end()) {
    if (fields_.empty()) fields_.reserve(8);
    append(name, std::move(value));
  } else {
    found->value = std::move(value);
  }
}

void Record::append(std::string_view name, Value&& value) { fields_.emplace_back(name, std::move(value)); }

const Value& Record::operator[](std::string_view name) const {
  static const Value empty;
  const auto found = find_named(fields_, name, &Field::name);
  return found == fields_.end() ? empty : found->value;
}

}  // namespace tilecast
