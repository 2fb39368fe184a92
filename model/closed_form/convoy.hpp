#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "model/cost/priced_plan.hpp"

namespace tilecast {

/// Blocks that start together and run the same actions, first come first served. The first and the last stand for all.
class Convoy {
 public:
  explicit Convoy(double blocks) : blocks_(blocks) {}

  void run(const ByResource& claims, Cycles duration, Cycles latency) {
    Cycles first = first_ + duration;
    Cycles last = last_ + duration;
    for (std::size_t resource = 0; resource < resource_count; ++resource) {
      const Cycles busy = claims[resource];
      if (busy == 0) continue;
      Turns& before = turns_[resource];
      // The first block waits for those that have asked for their turn of the action before.
      const double asked =
          first_ >= before.last_asked ? 1 : (first_ - before.first_asked) / (before.last_asked - before.first_asked);
      const Cycles begin = std::max(first_, before.begin + asked * (before.end - before.begin));
      before = {first_, last_, begin, std::max(before.end, first_) + blocks_ * busy};
      first = std::max(first, begin + busy);
      last = std::max({last, before.end, last_ + busy});
    }
    first_ = first + latency;
    last_ = last + latency;
  }

  Cycles end() const { return last_; }

 private:
  struct Turns {
    Cycles first_asked = 0;
    Cycles last_asked = 0;
    Cycles begin = 0;
    Cycles end = 0;
  };

  double blocks_;
  Cycles first_ = 0;
  Cycles last_ = 0;
  std::array<Turns, resource_count> turns_{};
};

}  // namespace tilecast
