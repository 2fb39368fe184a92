// Names of a few letters, which the model compares so often that a call of `memcmp` for each would show.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <functional>
#include <string_view>

namespace tilecast {

inline bool same_name(std::string_view first, std::string_view second) {
  const std::size_t size = first.size();
  if (size != second.size()) return false;
  // A comparison of a constant length compiles to one load from each side.
  const auto agree = [&](std::size_t at, std::size_t bytes) {
    return std::memcmp(&first[at], &second[at], bytes) == 0;
  };
  if (size < 4)
    return size == 0 || (first[0] == second[0] && first[size / 2] == second[size / 2] && agree(size - 1, 1));
  return agree(size - 4, 4) && agree(0, 4) && (size <= 8 || agree(4, size - 8));
}

/// The first of the items with that name, or their end.
template <typename Items, typename Name = std::identity>
auto find_named(Items&& items, std::string_view name, Name name_of = {}) {
  auto found = std::ranges::begin(items);
  while (found != std::ranges::end(items) && !same_name(std::invoke(name_of, *found), name)) ++found;
  return found;
}

}  // namespace tilecast
