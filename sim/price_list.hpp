#pragma once

#include <array>
#include <map>
#include <span>
#include <tuple>
#include <vector>

#include "model/cost/costs.hpp"

namespace tilecast {

/// An action's demand, without the resources that it leaves alone. Its times are whole 1/1024ths of a cycle. Sums of
/// those are exact, so events that coincide do so whether or not the simulator has skipped ahead.
class Price {
 public:
  struct Claim {
    std::size_t resource = 0;
    Cycles busy = 0;
  };

  /// An SM with few blocks has a small share of L2's bandwidth, but each of its transfers is as quick as on the
  /// `most loaded` SM. The small share only keeps the next one waiting.
  Price(const Demand& demand, const Demand& fullest);

  std::span<const Claim> on_sm() const { return {claims_.data(), on_sm_}; }
  std::span<const Claim> on_chip() const { return {claims_.data() + on_sm_, claims_.data() + count_}; }

  Cycles duration = 0;
  Cycles latency = 0;     ///< from the end of its claims; less, or below zero, for a transfer that ends before they do
  Cycles round_trip = 0;  ///< from the start, with the queueing of a running pipeline

  bool borrows = false;

 private:
  std::size_t on_sm_ = 0;
  std::size_t count_ = 0;
  std::array<Claim, resource_count> claims_;
};

/// The price of each action of a launch, by wave.
using Prices = std::array<std::vector<Price>, 2>;

/// The prices for each share of the chip's bandwidth that some SM has had.
class PriceList {
 public:
  PriceList(const CostedLaunch& costed, double clock_mhz) : costed_(costed), clock_mhz_(clock_mhz) {}

  /// For an SM with `blocks` of the `all_blocks` on the chip. Bandwidth goes to SMs in proportion to their requests in
  /// flight, and so to their blocks; the share is rounded down to eight binary digits. Prices last as long as the list.
  const Prices& at(int blocks, Count all_blocks) {
    if (blocks != last_.blocks || all_blocks != last_.all_blocks)
      last_ = {blocks, all_blocks, &find(blocks, all_blocks)};
    return *last_.prices;
  }

 private:
  const Prices& find(int blocks, Count all_blocks);

  /// While tiles are waiting, every SM asks for the same.
  struct Asked {
    int blocks = -1;
    Count all_blocks = 0;
    const Prices* prices = nullptr;
  } last_;
  const CostedLaunch& costed_;
  double clock_mhz_;
  std::map<std::tuple<int, int, double>, Prices> prices_;
};

}  // namespace tilecast
