#pragma once

#include <functional>

#include "triton/compiler/compilation.hpp"
#include "triton/follow/following.hpp"

// How an access lies in memory, as its address shows at a few points.
namespace tilecast::triton {

/// `count` places, `stride` elements apart.
struct Run {
  Count stride = 0;  ///< 0 if they are all one place
  double count = 1;
  bool scattered = false;  ///< the stride tells only their alignment
  double differing = 1;    ///< the share of them that differ
  int variable = none;     ///< of the plan, that counts them

  bool moves() const { return stride != 0 && count > 1; }
};

struct Pattern {
  OpId op = none;
  Expr address = none;
  std::vector<Point> probes;  ///< at which it touches something; the first is as early as can be
  Count first = 0;            ///< its first address, masked or not
  int element_bytes = 1;
  std::vector<Run> box;    ///< of one run of it
  std::vector<Run> moves;  ///< of that box
  double unmasked = 1;     ///< the share of its elements
  double distinct = 1;     ///< the share of the indices that it gathers by

  RequestShape request;
  double request_sectors = 1;
  double instructions = 1;  ///< of all the warps
  int width_bytes = 1;
  bool is_interleaved = false;  ///< the lanes of a request leave gaps, which other requests fill

  double box_elements() const;
  double elements() const;  ///< that it touches, in all its moves
};

/// Nothing if it touches no element at any sample.
std::optional<Pattern> pattern_of(OpId op, const Layout& layout, const Compilation& compiled, Following& following);

/// How it moves while `place` puts a point at each of `count` places.
Run run_along(const Pattern& pattern, double count, const std::function<void(Point&, Count)>& place,
              Following& following);

/// The one after the other, as one.
Run joined(const Run& inner, const Run& outer);

/// With as many bytes, in wide requests for neighbours.
void straighten(Pattern& pattern, int warps);

}  // namespace tilecast::triton
