#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/units.hpp"

// One launch of a Triton kernel, as docs/launches.md describes it.
namespace tilecast::triton {

struct Program;

/// The contents of an integer array, in the order of its memory.
struct Contents {
  explicit Contents(std::vector<Count> given);

  std::vector<Count> values;
  double distinct_share = 1;
};

struct ArrayArgument {
  std::string dtype;  ///< as PyTorch names it
  int element_bytes = 1;
  std::vector<Count> shape;
  std::vector<Count> strides;
  std::optional<Count> buffer;  ///< arrays with the same one share an allocation
  Count offset_bytes = 0;       ///< into that
  std::shared_ptr<const Contents> contents;

  /// From its first element to its last.
  Count span() const;
};

struct Argument {
  std::string name;
  std::variant<Count, double, ArrayArgument> value;

  const ArrayArgument* array() const { return std::get_if<ArrayArgument>(&value); }
};

struct KernelLaunch {
  std::shared_ptr<const Program> program;
  std::array<Count, 3> grid{1, 1, 1};
  int warps = 4;
  int stages = 3;
  int ctas = 1;
  std::optional<int> max_registers;
  std::vector<Argument> arguments;

  // From a full compile with those warps and stages.
  std::optional<int> registers;
  std::optional<Count> shared_bytes;
  std::optional<Count> spill_bytes;

  Count programs() const { return grid[0] * grid[1] * grid[2]; }
};

}  // namespace tilecast::triton
