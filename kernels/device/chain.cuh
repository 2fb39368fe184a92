// The operations of a chain, for elementwise kernels and epilogues. Parameters: CHAIN_0 to CHAIN_3, if there is a
// chain.
#pragma once

#include "chain_arguments.cuh"
#include "common.cuh"

/// The same codes as the host's `Op`.
enum class Op { add, mul, bias, relu, gelu, silu, maxpool, copy, scale, square, abs, exp, sigmoid, tanh, sin, cos };

constexpr float log2_e = 1.44269504f;

/// The chain that this program was compiled for.
__device__ constexpr tilecast::ChainCode compiled_chain() {
#ifdef CHAIN_0
  return {{CHAIN_0, CHAIN_1, CHAIN_2, CHAIN_3}};
#else
  return {};
#endif
}

constexpr int chain_length = compiled_chain().length();
template <int Place>
constexpr Op chain_op = Op{compiled_chain().at(Place)};

__device__ constexpr bool reads_array(Op op) { return op == Op::add || op == Op::mul; }
__device__ constexpr bool has_second_input(Op op) { return reads_array(op) || op == Op::bias; }

/// How many of the operations before a place read an array of their own.
__device__ constexpr int arrays_before(tilecast::ChainCode chain, int end) {
  int arrays = 0;
  for (int place = 0; place < end; ++place) arrays += reads_array(Op{chain.at(place)});
  return arrays;
}

DEVICE float fast_reciprocal(float value) {
  float reciprocal;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(value));
  return reciprocal;
}

DEVICE float fast_sigmoid(float x) { return fast_reciprocal(1 + fast_exp2(-log2_e * x)); }

/// With Abramowitz and Stegun's formula 7.1.26 for the error function, which is within 1.5e-7.
DEVICE float fast_gelu(float x) {
  const float t = fast_reciprocal(1 + 0.3275911f * 0.70710678f * fabsf(x));
  const float series =
      t * (0.254829592f + t * (-0.284496736f + t * (1.421413741f + t * (-1.453152027f + t * 1.061405429f))));
  return fmaxf(x, 0) - 0.5f * fabsf(x) * series * fast_exp2(-0.5f * log2_e * x * x);
}

/// `maxpool` passes the value on: it takes several elements, so the kernel does it.
DEVICE float apply_op(Op op, float x, float second) {
  switch (op) {
    case Op::add:
    case Op::bias:
      return x + second;
    case Op::mul:
      return x * second;
    case Op::relu:
      return fmaxf(x, 0);
    case Op::gelu:
      return fast_gelu(x);
    case Op::silu:
      return x * fast_sigmoid(x);
    case Op::scale:
      return x * tilecast::chain_scale;
    case Op::square:
      return x * x;
    case Op::abs:
      return fabsf(x);
    case Op::exp:
      return fast_exp2(log2_e * x);
    case Op::sigmoid:
      return fast_sigmoid(x);
    case Op::tanh:
      return 2 * fast_reciprocal(1 + fast_exp2(-2 * log2_e * x)) - 1;
    case Op::sin:
      return __sinf(x);
    case Op::cos:
      return __cosf(x);
    default:
      return x;
  }
}

/// Applies the compiled chain's operations from `First` up to `End`. `second(op, array)` gives the other input of an
/// operation that has one; `array` counts the `add`s and `mul`s before it.
template <int First = 0, int End = chain_length>
DEVICE float apply_chain(float x, auto second) {
  if constexpr (First >= End) {
    return x;
  } else {
    constexpr Op op = chain_op<First>;
    constexpr int array = arrays_before(compiled_chain(), First);
    float other = 0;
    if constexpr (has_second_input(op)) other = second(op, array);
    return apply_chain<First + 1, End>(apply_op(op, x, other), second);
  }
}

DEVICE double exact_op(Op op, double x, double second) {
  constexpr double one_over_pi = 0.3183098861837907;
  switch (op) {
    case Op::add:
    case Op::bias:
      return x + second;
    case Op::mul:
      return x * second;
    case Op::relu:
      return fmax(x, 0.0);
    case Op::gelu:
      return x * normcdf(x);
    case Op::silu:
      return x / (1 + exp(-x));
    case Op::scale:
      return x * tilecast::chain_scale;
    case Op::square:
      return x * x;
    case Op::abs:
      return fabs(x);
    case Op::exp:
      return exp(x);
    case Op::sigmoid:
      return 1 / (1 + exp(-x));
    case Op::tanh:
      return tanh(x);
    case Op::sin:
      return sinpi(x * one_over_pi);  // unlike `sin`, it needs no stack
    case Op::cos:
      return cospi(x * one_over_pi);
    default:
      return x;
  }
}

/// `apply_chain` in fp64 for a chain that is known only at run time, for references.
DEVICE double exact_chain(tilecast::ChainCode chain, int first, int end, double x, auto second) {
  for (int place = first; place < end; ++place) {
    const Op op{chain.at(place)};
    x = exact_op(op, x, has_second_input(op) ? second(op, arrays_before(chain, place)) : 0.0);
  }
  return x;
}
