#pragma once

#include "ops/gemm/problem.hpp"
#include "ops/request.hpp"

namespace tilecast {

inline constexpr DType uncast_type = DType::bf16;

/// The scales that a cast to this type has to find.
constexpr Scaling cast_scaling(DType type, std::optional<Scaling> scaling) {
  return facts(type).scale_block > 0 ? Scaling::block : scaling.value_or(Scaling::tensor);
}

/// Puts the launch that casts A before the GEMM, if the problem has one.
Lowered with_cast(Lowered lowered, const Request<GemmProblem>& request);

}  // namespace tilecast
