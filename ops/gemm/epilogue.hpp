#pragma once

#include <optional>
#include <string_view>
#include <utility>

#include "ops/gemm/epilogue_rules.hpp"
#include "ops/request.hpp"

// What follows a GEMM: inside its launch, or as launches of their own.
namespace tilecast {

/// Refuses results that the chain cannot work on. Throws an InputError for a chain that cannot follow the kernel.
std::optional<Refusal> require_epilogue(Kernel kernel, const Chain& chain, DType results);

/// Appends a launch for each operation that is not fused. The shapes are those with the fused part of the chain, and
/// with all of it.
Lowered with_further_launches(PricedPlan plan, std::string_view impl, const EpilogueParts& parts,
                              const ResultShape& fused, const ResultShape& whole, const Context& request);

/// Lowers a GEMM or a convolution with the part of its epilogue that the implementation fuses, and appends the rest.
template <typename Typed>
Lowered lower_with_epilogue(std::string_view impl, Lowered (*lower)(const Request<Typed>&),
                            const Request<Typed>& request) {
  const Typed& whole = request.problem;
  if (whole.chain.empty()) return lower(request);
  if (auto refusal = require_epilogue(whole.kernel, whole.chain, output_type(whole))) return std::move(*refusal);
  const EpilogueParts parts = epilogue_parts(impl, whole.chain, request.fuse);
  if (parts.apart.empty()) return lower(request);
  Typed fused = whole;
  fused.chain = parts.fused;
  Lowered lowered = lower({fused, request});
  auto* plan = std::get_if<PricedPlan>(&lowered);
  if (plan == nullptr) return lowered;
  return with_further_launches(std::move(*plan), impl, parts, result_shape(fused), result_shape(whole), request);
}

}  // namespace tilecast
