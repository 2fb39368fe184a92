#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Operations on single elements, which elementwise kernels and epilogues chain together.
namespace tilecast {

/// kernels/device/chain.cuh has the same codes.
enum class Op : std::uint8_t {
  add,
  mul,
  bias,
  relu,
  gelu,
  silu,
  maxpool,
  copy,
  scale,
  square,
  abs,
  exp,
  sigmoid,
  tanh,
  sin,
  cos,
  swiglu  ///< which no kernel of ours has
};

using Chain = std::vector<Op>;

inline constexpr std::size_t longest_chain = 48;
inline constexpr int pool_side = 2;  ///< `maxpool` keeps the largest of each square of this side

/// What an operation reads beside the running value.
enum class SecondInput {
  none,
  array,  ///< of its own, as large as the value's
  row,    ///< one value for each column or channel
};

/// Instructions of one thread, for one element.
struct OpCost {
  double fma_ops = 0;
  double special_ops = 0;
  double branches = 0;  ///< around a rare slow path; they keep a thread's elements from overlapping
  double alu_ops = 0;   ///< of `fma_ops`, the comparisons, selections and logic, which take the integer pipe

  constexpr OpCost operator+(OpCost other) const {
    return {fma_ops + other.fma_ops, special_ops + other.special_ops, branches + other.branches,
            alu_ops + other.alu_ops};
  }
};

struct OpFacts {
  std::string_view name;
  SecondInput input;
  OpCost fast;   ///< with the hardware's approximate functions, as our kernels and epilogues do it
  OpCost exact;  ///< with the CUDA math library's, as PyTorch does it
};

/// In the order of `Op`. The counts are those of the compiled code's usual path, in fp32.
inline constexpr std::array operations{
    OpFacts{"add", SecondInput::array, {1, 0}, {1, 0}},
    OpFacts{"mul", SecondInput::array, {1, 0}, {1, 0}},
    OpFacts{"bias", SecondInput::row, {1, 0}, {1, 0}},
    OpFacts{"relu", SecondInput::none, {1, 0}, {2, 0, 0, 2}},
    OpFacts{"gelu", SecondInput::none, {14, 2}, {25, 1, 0, 11}},
    OpFacts{"silu", SecondInput::none, {5, 2}, {17, 3, 1, 2}},
    OpFacts{"maxpool", SecondInput::none, {1, 0}, {4, 0}},
    OpFacts{"copy", SecondInput::none, {0, 0}, {0, 0}},
    OpFacts{"scale", SecondInput::none, {1, 0}, {1, 0}},
    OpFacts{"square", SecondInput::none, {1, 0}, {1, 0}},
    OpFacts{"abs", SecondInput::none, {0, 0}, {1, 0}},
    OpFacts{"exp", SecondInput::none, {2, 1}, {7, 1, 0, 1}},
    OpFacts{"sigmoid", SecondInput::none, {4, 2}, {17, 2, 1, 4}},
    OpFacts{"tanh", SecondInput::none, {5, 2}, {14, 2, 0, 4}},
    OpFacts{"sin", SecondInput::none, {2, 1}, {24, 1, 1, 7}},
    OpFacts{"cos", SecondInput::none, {2, 1}, {25, 1, 1, 7}},
    OpFacts{"swiglu", SecondInput::none, {3, 1}, {9, 1.5, 0.5, 1}},  // half of a SiLU and a product
};

constexpr const OpFacts& facts(Op op) { return operations[static_cast<std::size_t>(op)]; }

/// The sum over a chain of `OpFacts::fast` or `OpFacts::exact`.
constexpr OpCost chain_cost(const Chain& chain, OpCost OpFacts::* flavour = &OpFacts::fast) {
  OpCost sum;
  for (const Op op : chain) sum = sum + facts(op).*flavour;
  return sum;
}

/// How many of a chain's operations read such an input.
constexpr int count_inputs(const Chain& chain, SecondInput input) {
  int count = 0;
  for (const Op op : chain) count += facts(op).input == input ? 1 : 0;
  return count;
}

/// Reads `bias+relu`, or `none`. Throws an InputError that names an unknown operation.
Chain parse_chain(std::string_view text);
std::string chain_text(const Chain& chain);

}  // namespace tilecast
