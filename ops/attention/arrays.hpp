#pragma once

#include <string>
#include <utility>

#include "ops/attention/problem.hpp"
#include "ops/shared/facts.hpp"

// Attention's arrays as plans see them: one matrix for each KV head of the batch.
namespace tilecast {

/// Q, the output or a gradient of either. The query heads of a KV head lie one under another.
inline Array query_array(std::string name, DType type, const AttentionProblem& problem) {
  checked_product("elements", {problem.batch, problem.heads, problem.seq_q, problem.head_dim});
  return array_of(
      std::move(name), type,
      {problem.batch * problem.kv_heads, problem.heads / problem.kv_heads * problem.seq_q, problem.head_dim});
}

/// K, V or a gradient of either.
inline Array key_array(std::string name, const AttentionProblem& problem) {
  checked_product("elements", {problem.batch, problem.kv_heads, problem.seq_kv, problem.head_dim});
  return array_of(std::move(name), problem.dtype, {problem.batch * problem.kv_heads, problem.seq_kv, problem.head_dim});
}

}  // namespace tilecast
