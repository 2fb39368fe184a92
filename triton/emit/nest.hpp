#pragma once

#include <vector>

#include "triton/compiler/compilation.hpp"
#include "triton/follow/following.hpp"

namespace tilecast::triton {

/// Which of a kernel's loops is a plan's main one. Those inside it and beside it become repeats.
struct LoopNest {
  std::vector<OpId> main;   ///< pipelines that follow one another count as one; the heaviest is first
  std::vector<OpId> outer;  ///< each of their steps is a tile; the innermost is first

  Expr steps = none;     ///< of a tile
  double step_runs = 0;  ///< for each program

  bool is_main(OpId loop) const;
  bool is_outer(OpId loop) const;
};

/// The steps of a loop that count as one, on average. It is 1 for any other scope.
double joined_steps_of(OpId scope, const Compilation& compiled, const Following& following);

LoopNest loop_nest(const Compilation& compiled, Following& following);

}  // namespace tilecast::triton
