#include "base/input/number.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string>

#include "base/errors.hpp"
#include "base/input/text.hpp"

namespace tilecast {
namespace {

/// What a suffix such as `k` or `mib` multiplies by.
Count suffix_factor(std::string_view suffix, std::string_view whole_text, ByteSuffix bytes) {
  if (suffix.empty() || (suffix == "b" && bytes == ByteSuffix::allowed)) return 1;
  if (suffix == "b")
    throw InputError(quote(whole_text) + " could mean billions or bytes; write it in full, or as in 1e9");
  const std::size_t power = std::string_view("kmgt").find(suffix.front());
  const std::string_view rest = suffix.substr(1);
  if (power != std::string_view::npos && (rest.empty() || rest == "i" || rest == "ib")) {
    return Count{1} << (10 * (power + 1));
  }
  if (power != std::string_view::npos && rest == "b") {
    throw InputError(quote(whole_text) + " could be decimal or binary; write KiB, MiB or GiB, or the number in full");
  }
  throw InputError(quote(whole_text) + " is not a whole number");
}

}  // namespace

std::optional<double> as_number(std::string_view text) {
  text = trim(text);
  if (text.empty() || text.front() > '9') return std::nullopt;
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end() || !std::isfinite(value)) return std::nullopt;
  return value;
}

double parse_number(std::string_view text) {
  if (const auto value = as_number(text)) return *value;
  throw InputError(quote(text) + " is not a number");
}

Count parse_count(std::string_view text, ByteSuffix bytes) {
  Count exact = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), exact);
  if (error == std::errc{} && end == text.end() && exact <= max_count && exact >= -max_count) return exact;

  std::string typed = lower_case(trim(text));
  std::erase(typed, '_');
  const std::size_t digits = typed.find_last_of("0123456789.") + 1;
  const auto number = as_number(std::string_view(typed).substr(0, digits));
  if (!number) throw InputError(quote(text) + " is not a whole number");
  const double value = *number * suffix_factor(trim(std::string_view(typed).substr(digits)), text, bytes);
  if (std::abs(value) >= max_count) throw InputError(quote(text) + " passes the limit of 2^62");
  if (value != std::floor(value)) throw InputError(quote(text) + " is not a whole number");
  return static_cast<Count>(value);
}

bool is_digit_group(std::string_view text) {
  return text.size() == 3 && text.front() == '0' && text.find_first_not_of("0123456789") == std::string_view::npos;
}

bool parse_switch(std::string_view text) {
  // After our own come R's, and what Excel saves for TRUE and FALSE in other languages.
  static const auto ons = split("on true yes y t wahr vrai verdadero verdadeiro vero waar", ' ');
  static const auto offs = split("off false no n f falsch faux falso onwaar", ' ');
  const std::string word = lower_case(trim(text));
  const auto number = as_number(word);
  if (std::ranges::count(ons, word) > 0 || number == 1.0) return true;
  if (std::ranges::count(offs, word) > 0 || number == 0.0) return false;
  throw InputError(quote(text) + " is neither on nor off; write on, off, true, false, 1 or 0");
}

}  // namespace tilecast
