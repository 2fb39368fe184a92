#include "analysis/table/local_number.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/errors.hpp"
#include "base/input/text.hpp"

namespace tilecast {
namespace {

/// The digits of a whole part, if any groups in it are well formed.
std::optional<std::string> ungrouped(std::string_view text, char group_mark) {
  if (all_digits(text)) return std::string(text);
  const std::size_t lead = std::min(text.find_first_not_of("0123456789"), text.size());
  if (lead == 0 || lead > 3 || text.front() == '0') return std::nullopt;
  const std::array<std::string_view, 6> marks{{{&group_mark, 1}, " ", "'", "\u2019", "\u00a0", "\u202f"}};
  const auto* mark =
      std::ranges::find_if(marks, [&](std::string_view each) { return text.substr(lead).starts_with(each); });
  if (mark == marks.end()) return std::nullopt;
  std::string digits(text.substr(0, lead));
  for (text.remove_prefix(lead); !text.empty(); text.remove_prefix(mark->size() + 3)) {
    const std::string_view group = text.starts_with(*mark) ? text.substr(mark->size(), 3) : "";
    if (group.size() < 3 || !all_digits(group)) return std::nullopt;
    digits += group;
  }
  return digits;
}

/// The cell as a plain number, if it is one under this decimal mark.
std::optional<std::string> reading(std::string_view cell, char mark) {
  const std::size_t exponent = std::min(cell.find_first_of("eE"), cell.size());
  const std::size_t sign = cell.starts_with('-') ? 1 : 0;
  const std::string_view number = cell.substr(sign, exponent - sign);
  const std::size_t point = std::min(number.find(mark), number.size());
  auto digits = ungrouped(number.substr(0, point), mark == '.' ? ',' : '.');
  if (!digits || (point < number.size() && !all_digits(number.substr(point + 1)))) return std::nullopt;
  if (point < number.size()) digits->append(1, '.').append(number.substr(point + 1));
  return fmt::format("{}{}{}", cell.substr(0, sign), *digits, cell.substr(exponent));
}

bool has_fraction(std::string_view plain) {
  const std::size_t point = plain.find('.');
  return point != std::string_view::npos && plain.find_first_not_of('0', point + 1) != std::string_view::npos;
}

}  // namespace

bool all_digits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char letter) { return letter >= '0' && letter <= '9'; });
}

std::optional<char> proven_decimal_mark(std::string_view cell, bool whole) {
  const auto with_point = reading(cell, '.');
  const auto with_comma = reading(cell, ',');
  if (with_point.has_value() != with_comma.has_value()) return with_point ? '.' : ',';
  if (!whole || !with_point || has_fraction(*with_point) == has_fraction(*with_comma)) return std::nullopt;
  return has_fraction(*with_point) ? ',' : '.';
}

std::string plain_number(std::string_view cell, std::optional<char> mark, bool whole) {
  if (all_digits(cell)) return std::string(cell);
  const auto with_point = reading(cell, '.');
  const auto with_comma = reading(cell, ',');
  if (!with_point || !with_comma || with_point == with_comma)
    return with_point.value_or(with_comma.value_or(std::string(cell)));
  if (mark) return mark == '.' ? *with_point : *with_comma;
  if (whole && has_fraction(*with_point) != has_fraction(*with_comma)) {
    return has_fraction(*with_point) ? *with_comma : *with_point;
  }
  throw InputError(fmt::format("{} could be {} or {}; save the table with decimal points and no thousands separators",
                               quote(cell), *with_point, *with_comma));
}

}  // namespace tilecast
