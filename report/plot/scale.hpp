#pragma once

#include <algorithm>
#include <limits>
#include <string>
#include <vector>

namespace tilecast::plot {

/// The least and the greatest of some numbers.
struct Extent {
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();

  void add(double value) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
};

struct Tick {
  double value = 0;
  std::string label;
};

/// An axis of a chart.
struct Scale {
  std::string title;
  double low = 0;
  double high = 1;
  bool logarithmic = false;
  std::vector<Tick> ticks;

  /// 0 at the low end and 1 at the high end. A value beyond an end counts as that end.
  double fraction(double value) const;

  /// With other ends, and the ticks that lie between them.
  Scale within(Extent extent) const;
};

/// Widens the extent to round numbers, with ticks 1, 2 or 5 times a power of ten apart.
Scale linear_scale(std::string title, Extent extent);

/// For positive numbers, with a margin.
Scale log_scale(std::string title, Extent extent);

/// For whole sizes, with a margin. Ticks are powers of two, or multiples of one, as tiles are.
Scale size_scale(std::string title, Extent extent, bool logarithmic);

}  // namespace tilecast::plot
