#pragma once

#include "ops/attention/geometry.hpp"
#include "ops/suite.hpp"

// What the suites draw for both passes of attention.
namespace tilecast {

/// As many queries as keys, of 128 to 16,384, with the head counts and sizes of published models.
AttentionProblem attention_prefill(Random& random);

/// One query for each sequence.
AttentionProblem attention_decode(Random& random);

/// Short and unequal lengths, and sometimes a window.
AttentionProblem attention_ragged(Random& random);

/// A decoding step, a chunk or a whole prompt, under a sliding window.
AttentionProblem attention_window(Random& random);

/// A few causal queries on a long cache.
AttentionProblem attention_chunk(Random& random);

/// A ragged batch of prompts, of decoding steps, or of both.
AttentionProblem attention_lengths(Random& random);

/// What the Triton attention kernel was recorded on: bf16, whole tiles, and a KV head for each head.
AttentionProblem tiled_attention(Random& random);

/// Operations of the forward pass, with a mask ignored.
Extent attention_extent(const AttentionProblem& problem);

/// A schedule of unfused attention, in two halves, for each pass to put its own rules between.
GemmTiling unfused_tiling(Random& random);

DrawnSchedule drawn_unfused(const AttentionProblem& problem, const GemmTiling& tiling);

}  // namespace tilecast
