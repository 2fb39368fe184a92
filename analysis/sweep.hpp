#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ops/options/options.hpp"
#include "ops/options/records.hpp"

namespace tilecast {

inline constexpr Count max_sweep_points = 10'000'000;

/// The values that one option takes: `1,8,64`, `1024:4096:32` or `1:4096:x2`, or a list of such ranges. A range is
/// never laid out in memory.
class Axis {
 public:
  /// Throws an InputError that names the option.
  Axis(std::string name, std::string_view text, OptionType type);

  /// With one value, whatever commas it has.
  static Axis single(std::string name, std::string value);

  const std::string& name() const { return name_; }
  Count size() const { return size_; }
  std::string operator[](Count index) const;

  /// The listed values and both ends of each range. If these are within an option's limits, all its values are.
  std::vector<std::string> extremes() const;

 private:
  /// A listed value, or a range.
  struct Run {
    std::string listed;
    double first = 0;
    double step = 0;
    bool geometric = false;
    Count size = 1;
  };

  Run parse_run(std::string_view text) const;
  std::string value(const Run& run, Count index) const;

  std::string name_;
  OptionType type_;
  std::vector<Run> runs_;
  Count size_ = 0;
};

/// The size of the product of the axes. Throws an InputError if it passes `max_sweep_points`.
Count sweep_size(std::span<const Axis* const> axes);

/// One point of the product, in which the last axis varies fastest.
std::vector<Cell> sweep_point(std::span<const Axis* const> axes, Count index);

}  // namespace tilecast
