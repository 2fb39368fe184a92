#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "analysis/explore/study.hpp"

namespace tilecast {

/// Launches that share a `problem` do the same job, so their picks are ranked together.
class Rivals {
 public:
  explicit Rivals(std::size_t top) : top_(top) {}

  void add(Explored explored);

  /// One for each problem on each GPU, in the order of their first launches. Each is that of its fastest launch, with
  /// the records of them all. A launch with no pick stands alone.
  std::vector<Explored> take();

 private:
  struct Contest {
    std::size_t place = 0;  ///< among the groups
    std::set<std::string> launch_ids;
  };

  std::size_t top_;
  std::vector<Explored> groups_;
  std::map<std::string, Contest> contests_;
};

}  // namespace tilecast
