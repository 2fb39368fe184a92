#pragma once

#include "model/cost/box_traffic.hpp"

// A GPC fetches a line once for all its SMs that ask for it at the same time.
namespace tilecast {

class Merging {
 public:
  /// `blocks` are those that run at once on one SM, and `resident` those on the chip.
  Merging(const PricedLaunch& launch, double blocks, double resident, const Hardware& hardware)
      : launch_(launch), hardware_(hardware), blocks_(blocks), resident_(resident) {}

  /// Of the time that L2 would need for the box, if each SM or cluster were alone in asking for it.
  double unmerged_share(const Transfer& transfer, const BoxTraffic& box) const;

 private:
  double later_tiles() const { return 1 - resident_ / launch_.grid.tiles(); }
  double repeated_share(Axes axes, AccessInstruction instruction) const;
  double in_step(AccessInstruction instruction) const;

  const PricedLaunch& launch_;
  const Hardware& hardware_;
  double blocks_;
  double resident_;
};

}  // namespace tilecast
