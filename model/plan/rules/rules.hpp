#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/dtype.hpp"
#include "base/units.hpp"
#include "model/plan/field_path.hpp"
#include "model/plan/plan.hpp"

// The parts of `verify`. Each throws an InputError, and relies on those before it.
namespace tilecast::plan_rules {

// Single values.
void check_whole(const FieldPath& path, Count value, Count least, Count most);
void check_power_of_two(const FieldPath& path, Count value, Count most);
void check_real(const FieldPath& path, double value, double least, double most);
void check_length(const FieldPath& path, std::size_t length, Count least, Count most);
void check_text(const FieldPath& path, const std::string& name);
DType check_dtype(const FieldPath& path, const std::string& name);
DType check_array_type(const FieldPath& path, const std::string& name);

/// The highest value of each variable where an expression stands, or `out_of_scope`.
using Scope = std::array<double, Affine::variables>;
inline constexpr double out_of_scope = -1;
void check_expression(const FieldPath& path, const Affine& sum, const Scope& scope, Count unit = 1);

[[noreturn]] void refuse_name(const FieldPath& path, std::string_view what, const std::string& name,
                              std::span<const std::string_view> known);

/// The array or the buffer of that name.
template <typename Item>
const Item& find_named(const FieldPath& path, std::string_view what, const std::string& name,
                       const std::vector<Item>& items) {
  if (const auto found = std::ranges::find(items, name, &Item::name); found != items.end()) return *found;
  std::vector<std::string_view> known(items.size());
  std::ranges::transform(items, known.begin(), [](const Item& item) -> std::string_view { return item.name; });
  refuse_name(path, what, name, known);
}

/// Of the whole plan so far.
struct Tally {
  Count actions = 0;
  Count accesses = 0;
  Count table_entries = 0;
  double operations = 0;
};

void check_grid(const FieldPath& path, const Grid& grid, Tally& tally);

/// The actions of a launch's roles, each on its own. This and the next take the launch's path.
void check_actions(const FieldPath& path, const Launch& launch, const std::vector<Array>& arrays, Tally& tally);

/// Who fills, takes and frees each buffer, so that no role waits for ever.
void check_buffers(const FieldPath& path, const Launch& launch);

}  // namespace tilecast::plan_rules
