#pragma once

#include <array>
#include <map>
#include <span>

#include "triton/follow/graph.hpp"
#include "triton/launch.hpp"

namespace tilecast::triton {

/// A value for each variable.
using Point = std::array<Count, variable::count>;

/// What stands in for integers that the launch does not give.
struct Guess {
  enum class Role {
    length,   ///< all are `scale`
    offsets,  ///< each is `scale` past the one before
    index,    ///< even random draws below `scale`
  };
  int argument = none;  ///< or none, if the kernel computes them from floating-point data
  OpId op = none;       ///< the first that gives them
  int readers = 0;
  Role role = Role::length;
  Count scale = 1;
  bool sets_work = false;  ///< a loop's steps or a branch rest on it
  bool is_polled = false;  ///< other programs write it meanwhile
};

/// Each array has a range of addresses of its own, in which its buffer starts well inside.
inline constexpr int address_bits = 48;
constexpr Count buffer_address(int argument) { return (Count{argument + 1} << address_bits) + (Count{1} << 46); }
constexpr int argument_at(Count address) { return static_cast<int>(address >> address_bits) - 1; }

inline constexpr Count longest_recurrence = 1 << 16;

/// Works formulas out at a point. What does not depend on a variable that has changed is kept.
class Evaluator {
 public:
  Evaluator(const Graph& graph, std::span<const Argument> arguments, const std::vector<Guess>& guesses)
      : graph_(graph), arguments_(arguments), guesses_(guesses) {}

  Count operator()(Expr expr);
  const Point& point() const { return point_; }
  void set(int variable, Count value);
  void move_to(const Point& point);

  /// After the guesses have changed. With `largest`, every index is the largest that its guess allows.
  void forget(bool largest);

  /// The IR's line of a loop that was found not to end.
  std::optional<int> endless_line() const { return endless_line_; }

  /// Recurrences and reductions have been cut short, to keep the answer quick.
  bool is_spent() const { return effort_ > most_effort; }

 private:
  static constexpr Count most_effort = 1'000'000;

  struct Known {
    Count value = 0;
    std::uint64_t at = 0;
  };
  struct Recurrence {
    bool running = false;
    std::uint64_t started = 0;
    Count step = 0;
    Variables outside = 0;
    std::vector<int> slots;
  };

  Count value_of(Expr expr);
  Count work_out(const Node& node);
  bool is_older(std::uint64_t time, Variables variables) const;
  Count read(Count address) const;
  Count guessed(const Guess& guess, Count key) const;
  Count carried(const Node& node);
  Count folded(const Node& node);
  Count first_false(const Node& node);
  Count never_ends(const Node& node);
  bool polls(const Node& node) const;

  const Graph& graph_;
  std::span<const Argument> arguments_;
  const std::vector<Guess>& guesses_;
  Point point_{};
  std::array<std::uint64_t, variable::count> changed_{};
  std::uint64_t clock_ = 1;
  std::vector<Known> known_;
  std::vector<Count> in_slots_;
  std::map<OpId, Recurrence> recurrences_;
  std::map<Expr, Count> last_trips_;  ///< of each `while`, by its condition
  bool largest_ = false;
  Count effort_ = 0;
  std::optional<int> endless_line_;
};

}  // namespace tilecast::triton
