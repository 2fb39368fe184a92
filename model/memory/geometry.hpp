#pragma once

#include <algorithm>

#include "model/units.hpp"

// The geometry of the memory-bound kernels, which the runner and the lowerings share.
namespace tilecast {

inline constexpr int default_elementwise_warps = 8;

/// What is touched for each element of a long array that is read with a stride.
struct StridedRead {
  Bytes sector_bytes = 0;
  Bytes line_bytes = 0;
  Bytes burst_bytes = 0;
  double bursts_apart = 1;  ///< from one burst that is read to the next
};

constexpr StridedRead strided_read(Bytes element, Count stride, Count burst_bytes) {
  const Bytes apart = element * stride;
  const Bytes burst = std::max<Bytes>(burst_bytes, sector_bytes);
  return {std::min<Bytes>(apart, sector_bytes), std::min<Bytes>(apart, line_bytes), std::min(apart, burst),
          std::max(apart / burst, 1.0)};
}

}  // namespace tilecast
