#include "base/input/text.hpp"

#include <algorithm>
#include <array>

#include "base/input/controls.hpp"

namespace tilecast {

std::string_view trim(std::string_view text) {
  const auto is_shown = [](char letter) { return letter > ' ' && letter < 0x7F; };
  if (text.empty() || (is_shown(text.front()) && is_shown(text.back()))) return text;
  static constexpr std::array<std::string_view, 5> spaces{" ", "\t", "\r", "\n", "\u00a0"};
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : spaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lowered;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    pieces.push_back(trim(text.substr(start, end - start)));
    start = end + 1;
  }
  return pieces;
}

std::string quote(std::string_view text) {
  std::size_t length = std::min<std::size_t>(text.size(), 120);
  while (length > 0 && length < text.size() && (text[length] & 0xC0) == 0x80) --length;  // keep a character whole
  return '\'' + without_controls(text.substr(0, length), '?') + (length < text.size() ? "...'" : "'");
}

}  // namespace tilecast
