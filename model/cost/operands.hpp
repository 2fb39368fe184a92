#pragma once

#include <array>
#include <vector>

#include "model/cost/box_traffic.hpp"

// What L2 and DRAM make of the arrays of a launch.
namespace tilecast {

/// The bytes that a region takes up in whole sectors or bursts.
Bytes whole_bytes_of(const Region& region, const Transfer& transfer, int unit_bytes);

/// An access's array, in whole bursts, and with pages that open for only a little of what they hold.
PricedOperand operand_of(const Transfer& transfer, const BoxTraffic& traffic, const Hardware& hardware);

/// The engines tell only a few operands apart, so those that meet the same fate count as one.
class OperandList {
 public:
  explicit OperandList(std::vector<PricedOperand>& operands) : operands_(operands) { operands_.reserve(max_operands); }

  /// Gives the place of the operand that now stands for it.
  int add(const PricedOperand& operand, Bytes moved);

 private:
  std::vector<PricedOperand>& operands_;
  std::array<Bytes, max_operands> moved_{};
};

/// Says how much of its results a launch leaves in L2, where it finds `inherited` bytes of the launch before.
void keep_results(Bytes inherited, double wave_share, double rounds, const Hardware& hardware, PricedLaunch& launch);

}  // namespace tilecast
