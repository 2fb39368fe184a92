#include "base/record.hpp"

#include <algorithm>

namespace tilecast {
namespace {

/// Many names are equally long, so a look at the first letter spares most comparisons.
template <typename Fields>
auto find_field(Fields& fields, std::string_view name) {
  const char first = name.empty() ? '\0' : name.front();
  return std::ranges::find_if(fields, [&](const Field& field) { return field.name[0] == first && field.name == name; });
}

}  // namespace

void Record::set(std::string_view name, Value value) {
  const auto found = find_field(fields_, name);
  if (found == fields_.end()) {
    if (fields_.empty()) fields_.reserve(16);
    fields_.push_back({std::string(name), std::move(value)});
  } else {
    found->value = std::move(value);
  }
}

const Value& Record::operator[](std::string_view name) const {
  static const Value empty;
  const auto found = find_field(fields_, name);
  return found == fields_.end() ? empty : found->value;
}

}  // namespace tilecast
