#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <utility>

#include "base/dtype.hpp"
#include "base/names.hpp"

namespace tilecast {

/// Types that an array can have but no matrix instruction, each with one that is stored alike.
inline constexpr std::array<std::pair<std::string_view, DType>, 3> array_only_types{
    {{"int64", DType::fp64}, {"int16", DType::fp16}, {"bool", DType::int8}}};

/// The type that an array's elements are stored as.
inline std::optional<DType> stored_type(std::string_view name) {
  if (const auto* found = find_named(dtypes, name, &DTypeFacts::name); found != dtypes.end()) return found->type;
  for (const auto& [other, alike] : array_only_types) {
    if (other == name) return alike;
  }
  return std::nullopt;
}

}  // namespace tilecast
