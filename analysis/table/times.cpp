#include "analysis/table/times.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "base/input/text.hpp"

namespace tilecast {
namespace {

std::optional<double> unit_named(std::string_view word) {
  static constexpr auto units = std::to_array<std::pair<double, std::string_view>>({
      {1e-3, "ns nsec nanoseconds"},
      {1, "us \u00B5s \u03BCs usec \u00B5sec microseconds"},
      {1e3, "ms msec milliseconds"},
      {1e6, "s sec seconds"},
  });
  for (const auto& [unit, spellings] : units) {
    if (std::ranges::count(split(spellings, ' '), word) > 0) return unit;
  }
  return std::nullopt;
}

}  // namespace

std::optional<double> unit_of_measured_time(std::string_view heading) {
  std::string text = lower_case(heading);
  if (text.find("measured") == std::string::npos) return std::nullopt;
  std::ranges::replace_if(
      text, [](char letter) { return std::string_view("_-()[]/,").find(letter) != std::string_view::npos; }, ' ');
  auto words = split(text, ' ');
  if (std::erase(words, "measured") != 1) return std::nullopt;
  for (const char* needless : {"", "time", "runtime", "duration", "latency", "in"}) std::erase(words, needless);
  return words.size() == 1 ? unit_named(words.front()) : std::nullopt;
}

TimeCell split_time(std::string_view cell) {
  const std::size_t digits = cell.find_last_of("0123456789") + 1;
  if (digits == 0 || digits == cell.size()) return {cell};
  const auto unit = unit_named(lower_case(trim(cell.substr(digits))));
  return {unit ? cell.substr(0, digits) : cell, unit};
}

}  // namespace tilecast
