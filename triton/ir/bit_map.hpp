#pragma once

#include <array>
#include <cstdint>

#include "triton/ir/program.hpp"

namespace tilecast::triton {

/// Where an operation puts each bit of its first operand's index in the index of its result.
class BitMap {
 public:
  /// For one that moves elements, or a reduction. Any other leaves them in place.
  BitMap(const Op& op, const Program& program);

  /// Bits that the other side does not have are dropped.
  IndexBits to_result(IndexBits bits) const;
  IndexBits to_operand(IndexBits bits) const;

 private:
  std::array<IndexBits, most_index_bits> targets_{};
  int count_ = 0;
};

}  // namespace tilecast::triton
