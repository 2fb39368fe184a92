#pragma once

#include <map>

#include "triton/emit/pattern.hpp"

namespace tilecast::triton {

/// States patterns as the boxes of a plan. Each argument becomes a flat array, and each way of walking it a view of
/// rows and columns. Only those two have their true strides; any further dimension numbers what is left.
class BoxWriter {
 public:
  BoxWriter(Following& following, std::vector<Array>& arrays) : following_(following), arrays_(arrays) {}

  struct Box {
    Access access;
    double instructions = 0;  ///< of all the warps, that only ask for the same elements again
    double wavefronts = 0;    ///< of those
  };

  Box access(const Pattern& pattern);

 private:
  struct View {
    std::size_t array = 0;
    Count first = 0;  ///< in elements, from the start of the buffer
    std::vector<Side> box;
  };

  std::string memory_of(const Pattern& pattern);
  bool shares(const View& view, const Array& wanted, Count first, std::vector<Side>& box) const;

  Box box_of(const Pattern& pattern, Array& view);

  Following& following_;
  std::vector<Pattern> loads_;
  std::vector<Array>& arrays_;
  std::map<int, std::string> memories_;  ///< by argument
  std::vector<View> views_;
};

/// Joins those that move together, and of which one goes on where the other's rows end.
void join_neighbours(std::vector<Pattern>& patterns);

}  // namespace tilecast::triton
