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
    long long word = 0;  // picked by comparing, since an index that is known only at run time needs a stack
    for (int index = 0; index < word_count; ++index) word |= index == place / word_places ? words[index] : 0;
    return static_cast<int>(word >> place % word_places * place_bits & 31) - 1;
  }
  constexpr int length() const {
    int places = 0;
    while (places < word_count * word_places && at(places) >= 0) ++places;
    return places;
  }
};

}  // namespace tilecast
