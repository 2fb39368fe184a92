#pragma once

#include "model/cost/transfers.hpp"

// What one box asks of L1, of the SM's link and of L2, if L1 knows nothing of it.
namespace tilecast {

struct BoxTraffic {
  Bytes bytes = 0;  ///< in whole sectors
  Cycles link_cycles = 0;
  Bytes l2_bytes = 0;  ///< in wide, aligned requests that would keep L2 as long
  double lines = 0;
  double wavefronts = 0;
  double whole_lines = 1;    ///< the share of its requests' lines that it wants
  Bytes zeros_l2_bytes = 0;  ///< the same as `l2_bytes`, for what TMA fills in beyond the array's edge
  double fullest = 1;        ///< the link's time in the tile that has the most, over that in the mean one
};

bool uses_l1(const Transfer& transfer);

/// L1 fetches each sector of a box once. Other loads, and all stores, go out as their instructions shape them.
BoxTraffic traffic_of(const Transfer& transfer, double waves, const Hardware& hardware);

}  // namespace tilecast
