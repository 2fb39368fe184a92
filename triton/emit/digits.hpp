#pragma once

#include "triton/emit/nest.hpp"
#include "triton/emit/pattern.hpp"

// Tiles are numbered in the order in which they start. A kernel cuts that number into digits, as `pid / n` and `pid %
// n` do, and each of its accesses moves with some of them.
namespace tilecast::triton {

struct Digit {
  Count place = 1;  ///< tiles from one of its values to the next
  double count = 1;
  Variables variables = 0;  ///< that change with it
};

class TileNumbers {
 public:
  /// `formulas` are those whose divisions count.
  TileNumbers(const LoopNest& nest, const std::vector<Expr>& formulas, Following& following);

  const std::vector<Digit>& digits() const { return digits_; }
  Count size() const { return size_; }

  Count number_of(const Point& point) const;
  void move_to(Count number, Point& point) const;

  /// With a digit at a value, and the lower ones at 0.
  void set_digit(std::size_t digit, Count value, Point& point) const;

 private:
  /// A program's place along an axis, or the counter of a loop around the main one.
  struct Source {
    int variable = 0;
    Count extent = 1;
    Count place = 1;
  };

  std::vector<Source> sources_;
  std::vector<Digit> digits_;
  Count size_ = 1;
};

}  // namespace tilecast::triton
