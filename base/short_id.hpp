#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/units.hpp"

namespace tilecast {

/// Twelve letters that stand for some contents, by their FNV-1a hash. They spell no word and no number.
class ShortId {
 public:
  void add(std::string_view bytes) {
    for (const unsigned char byte : bytes) mix(byte);
  }
  void add(Count number) { mix(static_cast<std::uint64_t>(number)); }

  std::string text() const {
    constexpr std::string_view letters = "bcdfghjkmnpqrstvwxz";
    constexpr std::size_t length = 12;
    std::string id;
    for (std::uint64_t rest = hash_; id.size() < length; rest /= letters.size()) id += letters[rest % letters.size()];
    return id;
  }

 private:
  void mix(std::uint64_t part) { hash_ = (hash_ ^ part) * 0x100000001b3; }

  std::uint64_t hash_ = 0xcbf29ce484222325;
};

}  // namespace tilecast
