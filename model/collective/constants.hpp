#pragma once

#include <string>
#include <string_view>

namespace tilecast {

/// What one of NCCL's ways of moving data costs on any GPU. Times are in hops of the link, which the spec gives.
struct TransferCosts {
  double setup_hops = 0;  ///< before the first data leaves: handshakes, fences and the copy into a staging buffer
  double hop_cost = 1;    ///< of each hop
  double payload = 1;     ///< share of the link's achieved rate that carries data
  double fill = 0;        ///< filling and draining the pipeline takes this times the root of hop time by transfer time
};

/// NCCL's fitted constants, from model/collective/nccl.json.
struct NcclConstants {
  std::string origin;
  TransferCosts ll;
  TransferCosts ll128;
  TransferCosts simple;
  TransferCosts in_switch;
  TransferCosts direct;
  double range_low = 1;
  double range_high = 1;

  static const NcclConstants& shipped();
  static NcclConstants read(std::string_view text);
  std::string text() const;
};

}  // namespace tilecast
