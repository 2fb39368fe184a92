#pragma once

#include "model/case.hpp"
#include "validate/suites/random.hpp"

// Random problems from the same ranges as the recorded tables. None has a limit on its work: a suite draws again until
// a problem is small enough for the implementation.
namespace tilecast {

/// A projection of a published language model, for a prompt and for a few tokens.
Problem llm_prefill(Random& random);
Problem llm_decode(Random& random);

/// Sides of 64 to 16,384 that are multiples of 8 or more, in three layouts.
Problem aligned_gemm(Random& random);

/// The same sides, of which at least one is not a multiple of 8.
Problem unaligned_gemm(Random& random);

Problem batched_gemm(Random& random);
Problem square_gemm(Random& random);

/// A language model's projection or multiples of 64, in a type other than the 16-bit ones.
Problem typed_gemm(Random& random, DType dtype);

/// Sides of 1 to 200, in any layout: mostly edge tiles.
Problem tiny_gemm(Random& random);

/// What the Triton GEMM was recorded on: bf16, `nt`, and whole steps along k.
Problem tiled_gemm(Random& random);

/// As many queries as keys, of 128 to 16,384, with the head counts and sizes of published models.
Problem attention_prefill(Random& random);

/// One query for each sequence.
Problem attention_decode(Random& random);

/// Short and unequal lengths, and sometimes a window.
Problem attention_ragged(Random& random);

/// What the Triton attention kernel was recorded on: bf16, whole tiles, and a KV head for each head.
Problem tiled_attention(Random& random);

}  // namespace tilecast
