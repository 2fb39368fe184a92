#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "triton/ir/reader.hpp"

// The integers of a launch as formulas in a program's place, the loops' counters and an element's coordinates. Any of
// them can be worked out at any point, without running the steps before it.
namespace tilecast::triton {

using Expr = int;
using Variables = std::uint32_t;

namespace variable {
inline constexpr int programs = 0;  ///< x, y and z
inline constexpr int counters = 3;  ///< by the depth of their loop
inline constexpr int coordinates = counters + deepest_loop;
inline constexpr int most_coordinates = 5;
inline constexpr int folded = coordinates + most_coordinates;  ///< that reductions run over
inline constexpr int count = folded + 2;
}  // namespace variable

constexpr Variables only(int variable) { return Variables{1} << static_cast<unsigned>(variable); }

enum class Fn : std::uint8_t {
  constant,
  variable,
  opaque,  ///< a floating-point number that only the data know

  add,
  subtract,
  multiply,
  divide,
  remainder,
  minimum,
  maximum,
  bit_and,
  bit_or,
  bit_xor,
  shift_left,
  shift_right,
  less,
  equal,

  // These hold the bits of a double.
  real_add,
  real_subtract,
  real_multiply,
  real_divide,
  real_less,
  real_floor,
  to_real,
  to_whole,

  select,
  read,     ///< the element of an array with values at the address `a`
  guess,    ///< what stands in for data, by the key `a`
  trips,    ///< of a `for` over the distance `a` in steps of `b`
  carried,  ///< what a loop has in a slot at its current step
  at,       ///< `a`, with a variable at the value `b`
  fold,     ///< all of `a` for a variable from `c` to before `b`
  until,    ///< the first value of a variable at which `a` is false
};

struct Node {
  Fn fn = Fn::constant;
  Expr a = none;
  Expr b = none;
  Expr c = none;
  Count number = 0;  ///< a constant, a guess, a slot, or a loop's line in the IR
  int variable = none;
  Fn combiner = Fn::add;

  Variables variables = 0;
  Variables curved = 0;       ///< those in which it is not linear
  Variables by_data = 0;      ///< those that reach it through an array's contents
  std::uint64_t guesses = 0;  ///< that it rests on
  int array = none;           ///< the argument that it points into
  int table = none;           ///< an argument whose values go into it
  bool recurs = false;
  int depth = 0;
};

/// What a loop carries, where no formula gives it.
struct Slot {
  OpId loop = none;
  int counter = 0;
  Expr first = none;
  Expr next = none;
};

/// Of a function of two numbers.
Count apply(Fn fn, Count left, Count right);

/// Constants are folded as nodes are added.
class Graph {
 public:
  Expr constant(Count value, int array = none);
  Expr variable(int which);
  Expr opaque();
  Expr make(Fn fn, Expr left, Expr right);
  Expr with(Fn fn, Expr left, Count right) { return make(fn, left, constant(right)); }
  Expr select(Expr condition, Expr yes, Expr no);

  /// Any other. What follows from its operands is filled in.
  Expr add(Node node);

  const Node& operator[](Expr expr) const { return nodes_[expr]; }
  int size() const { return static_cast<int>(nodes_.size()); }
  std::optional<Count> value_of(Expr expr) const;

  /// The nodes that go into one, with that one.
  std::vector<Expr> parts_of(Expr expr) const;

  std::vector<Slot> slots;

 private:
  std::vector<Node> nodes_;
};

}  // namespace tilecast::triton
