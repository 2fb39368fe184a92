#include "analysis/table/cells.hpp"

#include <algorithm>
#include <array>

#include "base/errors.hpp"
#include "base/input/text.hpp"
#include "base/names.hpp"
#include "model/hardware/spec.hpp"
#include "ops/options/options.hpp"
#include "ops/options/shorthands.hpp"

namespace tilecast {

bool is_missing(std::string_view cell) {
  static constexpr auto marks = std::to_array<std::string_view>(
      {"", "na", "n/a", "n.a.", "<na>", "nan", "null", "\\n", "missing", "-", "\u2013", "\u2014"});
  return cell.size() <= 7 && !starts_with_digit(cell) && find_named(marks, lower_case(cell)) != marks.end();
}

std::string with_plain_spaces(std::string_view text) {
  constexpr std::string_view no_break = "\u00a0";
  std::string plain;
  for (std::size_t at = 0; (at = text.find(no_break)) != std::string_view::npos;
       text.remove_prefix(at + no_break.size()))
    plain.append(text.substr(0, at)).append(1, ' ');
  return plain.append(text);
}

bool is_void_row(std::span<const std::string> cells) {
  const auto is_void = [](const std::string& cell) {
    return is_missing(cell) ||
           (cell.find("--") != std::string::npos && cell.find_first_not_of("-:") == std::string::npos);
  };
  return std::ranges::all_of(cells, is_void) || (cells.size() == 1 && cells.front() == "```");
}

bool takes_value(std::string_view option, std::string_view text, Kernel kernel) try {
  if (const Option* known = find_option(option)) {
    Case request{blank_problem(known->applies_to(kernel) ? kernel : known->uses.front().kernel)};
    known->access.read(request, text);
  }
  if (option == "hw" && !text.ends_with(".json")) shipped_spec(text);
  return true;
} catch (const InputError&) {
  return false;
}

bool is_option_of(std::string_view option, Kernel kernel) {
  const Option* known = find_option(option);
  return known == nullptr || known->applies_to(kernel);
}

bool sets_option(std::span<const Cell> cells, std::string_view option, Kernel kernel) {
  const auto is_shorthand = [](std::string_view name) {
    const Option* known = find_option(name);
    return known != nullptr && known->is_shorthand();
  };
  const auto sets = [&](const Cell& cell) {
    return cell.name == option || (stands_for(cell.name, option) && is_shorthand(cell.name));
  };
  if (std::ranges::any_of(cells, sets)) return true;
  return is_shorthand(option) && std::ranges::all_of(options(), [&](const Option& part) {
           return !stands_for(option, part.name) || !part.applies_to(kernel) || sets_option(cells, part.name, kernel);
         });
}

}  // namespace tilecast
