#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "store/rows.hpp"

// The speed of a case beside its peers: the cases of the same run whose label is its own, after `peer_prefix`.
namespace tilecast {

inline constexpr std::string_view peer_prefix = "peer of ";
inline constexpr std::string_view group_separator = ": ";  ///< in a label, ends the name of the case's group

/// Adds `peer`, the implementation of the fastest peer, and `share_of_peer`, its time over the case's own, to the
/// measurement of each case that has a time and a timed peer. Returns those cases.
std::vector<const StoredCase*> compare_with_peers(std::span<StoredCase> cases);

/// A row for each case that has been compared, and after each group of several, one for their geometric mean.
std::vector<Record> peer_table(std::span<const StoredCase> cases);

}  // namespace tilecast
