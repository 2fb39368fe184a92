#pragma once

#include <map>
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
  /// the records of them all.
  std::vector<Explored> take();

 private:
  std::size_t top_;
  std::vector<Explored> groups_;
  std::map<std::string, std::size_t> places_;
};

}  // namespace tilecast
