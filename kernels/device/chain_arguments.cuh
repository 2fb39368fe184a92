// Shared by the host and the device.
#pragma once

namespace tilecast {

/// What the operation `scale` multiplies by.
inline constexpr float chain_scale = 0.5F;

/// A chain of operations as numbers, which can be compile-time parameters. A place holds an operation's code plus one,
/// and zero past the end.
struct ChainCode {
  static constexpr int place_bits = 5;
  static constexpr int word_places = 12;
  static constexpr int word_count = 4;

  long long words[word_count];  // NOLINT(modernize-avoid-c-arrays): device code has no standard library

  /// The code of the operation at a place, or -1.
  constexpr int at(int place) const {
    return static_cast<int>(words[place / word_places] >> place % word_places * place_bits & 31) - 1;
  }
  constexpr int length() const {
    int places = 0;
    while (places < word_count * word_places && at(places) >= 0) ++places;
    return places;
  }
};

}  // namespace tilecast
