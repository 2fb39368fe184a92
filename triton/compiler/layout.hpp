#pragma once

#include <array>
#include <bit>
#include <span>

#include "triton/ir/type.hpp"

// Which thread holds which element of a tensor, and the shared memory that it takes to change that. Each bit of an
// element's index is decided by one bit of a register's, a lane's or a warp's number. Zhou and others describe the
// scheme in "Linear Layouts" (2025).
namespace tilecast::triton {

inline constexpr int word_bytes = 4;     ///< of a register, and of a bank of shared memory
inline constexpr int vector_bytes = 16;  ///< of a thread's widest access

struct Layout {
  /// What each bit of a lane's and of a warp's number decides. It is 0 where they hold the same elements.
  std::array<IndexBits, 5> lanes{};
  std::array<IndexBits, 5> warps{};

  IndexBits lane_bits() const { return lanes[0] | lanes[1] | lanes[2] | lanes[3] | lanes[4]; }
  IndexBits warp_bits() const { return warps[0] | warps[1] | warps[2] | warps[3] | warps[4]; }

  /// Those of the bits that no lane or warp decides.
  IndexBits in_registers(IndexBits bits) const { return bits & ~(lane_bits() | warp_bits()); }

  template <typename Move>
  Layout moved(const Move& move) const {
    Layout layout = *this;
    for (IndexBits& bit : layout.lanes) bit = move(bit);
    for (IndexBits& bit : layout.warps) bit = move(bit);
    return layout;
  }

  bool operator==(const Layout&) const = default;
};

/// The elements that differ only in these bits.
constexpr int elements_in(IndexBits bits) { return 1 << std::popcount(bits); }

/// Hands out the bits of a thread's number, from the lowest: first the lanes', then the warps'.
class Spreader {
 public:
  Spreader(std::span<const int> shape, int warps);

  /// Puts `count` threads `step` apart along a dimension, as far as threads are left. A negative one counts from the
  /// end.
  Spreader& along(int dimension, Count step, Count count);

  Layout layout() const { return layout_; }

 private:
  std::span<const int> shape_;
  Layout layout_;
  std::size_t bits_;
  std::size_t next_ = 0;
};

/// Each thread holds `run` neighbours along the first dimension of `order`, and the threads fill one dimension after
/// another. Without an order, the last dimension is the first.
Layout blocked_layout(std::span<const int> shape, int warps, int run = 1, std::span<const int> order = {});

/// Shuffles do in its place if no element leaves its warp, and at most one bit passes between registers and lanes.
bool needs_shared_memory(const Layout& from, const Layout& to);

/// The passes through shared memory for a warp's write of single elements to rows that lie `apart`, of `side` in all.
double scatter_passes(int side, int apart, bool copied);

/// The shared memory through which a tensor with these bits passes from one layout to another.
Count conversion_bytes(const Layout& from, const Layout& to, IndexBits bits, int element_bytes, int compute_capability);

}  // namespace tilecast::triton
