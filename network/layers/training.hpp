#pragma once

#include "ops/problem.hpp"
#include "ops/request.hpp"

// Forms of GEMMs and attention that only training has.
namespace tilecast {

/// The gradient of a convolution's images or of its filters.
struct ConvGradient {
  Problem conv;
  bool of_filters = false;
};

/// Attention, either way, that drops some of its probabilities at random.
struct DroppingAttention {
  Problem attention;  ///< of either pass
};

Lowered lower_conv_gradient(const ConvGradient& gradient, const Hardware& hardware);

/// Adds the random draws to a plan of attention.
Lowered with_attention_dropout(Lowered attention, const Hardware& hardware);

}  // namespace tilecast
