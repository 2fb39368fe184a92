#include "triton/launch.hpp"

#include <algorithm>

namespace tilecast::triton {

Contents::Contents(std::vector<Count> given) : values(std::move(given)) {
  std::vector<Count> sorted = values;
  std::ranges::sort(sorted);
  const auto repeats = std::ranges::unique(sorted);
  if (!sorted.empty()) distinct_share = 1 - 1.0 * repeats.size() / sorted.size();
}

Count ArrayArgument::span() const {
  Count last = 0;
  for (std::size_t dimension = 0; dimension < shape.size(); ++dimension) {
    if (shape[dimension] == 0) return 0;
    last += (shape[dimension] - 1) * strides[dimension];
  }
  return last + 1;
}

}  // namespace tilecast::triton
