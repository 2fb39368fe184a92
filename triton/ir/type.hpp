#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/units.hpp"

namespace tilecast::triton {

/// A set of bits of an element's place in its tensor, counted row by row. Every side is a power of two, so each
/// dimension has bits of its own.
using IndexBits = std::uint32_t;

inline constexpr int most_index_bits = 20;  ///< Triton's own limit

enum class Element { integer, fp8_e4m3, fp8_e5m2, fp16, bf16, fp32, fp64 };

struct Type {
  Element element = Element::integer;  ///< behind any pointers
  int element_bits = 32;
  int pointers = 0;         ///< that lead to the element
  int descriptor_rank = 0;  ///< of a tensor descriptor, which is one value
  std::vector<int> shape;   ///< empty for a scalar

  bool is_tensor() const { return !shape.empty(); }
  bool is_float() const { return element != Element::integer && pointers == 0 && descriptor_rank == 0; }
  int rank() const { return static_cast<int>(shape.size()); }
  int bits() const { return pointers > 0 || descriptor_rank > 0 ? 64 : element_bits; }
  int bytes() const { return (bits() + 7) / 8; }
  int pointee_bytes() const { return pointers > 1 ? 8 : (element_bits + 7) / 8; }
  Count elements() const;

  IndexBits all_bits() const { return static_cast<IndexBits>(elements() - 1); }
  IndexBits bits_of(int dimension) const { return static_cast<IndexBits>(shape[dimension] - 1) << shift_of(dimension); }
  int shift_of(int dimension) const;
};

/// Nothing if the text is no type of TTIR.
std::optional<Type> parse_type(std::string_view text);

}  // namespace tilecast::triton
