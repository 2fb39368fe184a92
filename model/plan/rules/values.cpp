#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "base/input/controls.hpp"
#include "base/input/text.hpp"
#include "base/suggest.hpp"
#include "model/plan/array_types.hpp"
#include "model/plan/limits.hpp"
#include "model/plan/rules/rules.hpp"
#include "model/plan/words.hpp"

namespace tilecast::plan_rules {

void check_whole(const FieldPath& path, Count value, Count least, Count most) {
  if (value < least || value > most)
    path.refuse(fmt::format("{} is out of range; it takes {} to {}", value, least, most));
}

void check_power_of_two(const FieldPath& path, Count value, Count most) {
  if (value < 1 || value > most || !std::has_single_bit(static_cast<std::uint64_t>(value)))
    path.refuse(fmt::format("it takes a power of two up to {}, and not {}", most, value));
}

void check_real(const FieldPath& path, double value, double least, double most) {
  if (std::isnan(value) || value < least || value > most)
    path.refuse(fmt::format("{} is out of range; it takes {:g} to {:g}", value, least, most));
}

void check_length(const FieldPath& path, std::size_t length, Count least, Count most) {
  const auto items = static_cast<Count>(length);
  if (items < least) path.refuse(fmt::format("it is empty; give {} to {} entries", least, most));
  if (items > most) path.refuse(fmt::format("its {} entries pass the limit of {}; give fewer", items, most));
}

void check_text(const FieldPath& path, const std::string& name) {
  if (std::ssize(name) > plan_limits::name_bytes)
    path.refuse(fmt::format("{} passes the limit of {} bytes; shorten it", quote(name), plan_limits::name_bytes));
  if (without_controls(name) != name)
    path.refuse(quote(name) + " has a control character, or is not UTF-8; use plain text");
}

DType check_dtype(const FieldPath& path, const std::string& name) {
  if (const auto* found = std::ranges::find(dtypes, name, &DTypeFacts::name); found != dtypes.end()) return found->type;
  std::array<std::string_view, dtypes.size()> known;
  std::ranges::transform(dtypes, known.begin(), &DTypeFacts::name);
  refuse_name(path, "type", name, known);
}

DType check_array_type(const FieldPath& path, const std::string& name) {
  if (const auto type = stored_type(name)) return *type;
  std::array<std::string_view, dtypes.size() + array_only_types.size()> known;
  std::ranges::transform(array_only_types, std::ranges::transform(dtypes, known.begin(), &DTypeFacts::name).out,
                         [](const auto& type) { return type.first; });
  refuse_name(path, "type", name, known);
}

void check_expression(const FieldPath& path, const Affine& sum, const Scope& scope, Count unit) {
  double reach = std::abs(static_cast<double>(sum.offset));
  for (int variable = 0; variable < Affine::variables; ++variable) {
    if (sum.times[variable] == 0) continue;
    if (scope[variable] == out_of_scope) {
      const char* needs = variable == Affine::step ? "in the loop"
                          : variable == Affine::i  ? "inside a 'repeat'"
                                                   : "inside two nested 'repeat's";
      path.refuse(fmt::format("'{}' has a value only {}; move the access there, or leave it out",
                              variable_words[variable], needs));
    }
    reach += std::abs(static_cast<double>(sum.times[variable])) * (scope[variable] + 1);
  }
  reach *= unit;
  if (reach > plan_limits::position)
    path.refuse(
        fmt::format("it reaches {:g}, past the limit of {}; use smaller factors", reach, plan_limits::position));
}

void refuse_name(const FieldPath& path, std::string_view what, const std::string& name,
                 std::span<const std::string_view> known) {
  if (known.empty()) path.refuse(fmt::format("unknown {0} {1}; add it to '{0}s'", what, quote(name)));
  path.refuse(unknown_name_message(what, name, known));
}

}  // namespace tilecast::plan_rules
