#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

// The instructions of our own kernels, as the hardware's counters have shown them. No time goes into them.
namespace tilecast {

struct Work;

/// The instructions that the compiler makes of one piece of a kernel's source, each time that a thread runs it. Those
/// that the source spells out, such as its loads and matrix instructions, are in the kernel's plan instead.
struct Piece {
  std::string name;
  double fma = 0;
  double alu = 0;
  double control = 0;
};

struct CompiledCode {
  std::vector<Piece> pieces;

  /// The work of so many runs of a piece.
  Work operator()(std::string_view piece, double runs = 1) const;
};

struct InstructionCounts {
  std::map<std::string, CompiledCode, std::less<>> kernels;

  static InstructionCounts read(std::string_view text);
  std::string text() const;

  const CompiledCode& operator[](std::string_view kernel) const;
};

}  // namespace tilecast
