#pragma once

#include <string>
#include <vector>

#include "fit/checkout.hpp"

namespace tilecast {

struct OwnedConstants {
  std::string owner;
  int constants = 0;
  int on_a_bound = 0;  ///< of the fit that sets them
};

/// The constants that are fitted to times, or set by hand in a family: each family's, each architecture's, each spec's
/// and the collectives'. Ranges, which only describe the errors, and counted instructions are not among them.
std::vector<OwnedConstants> constants_by_owner(const Checkout& checkout);

}  // namespace tilecast
