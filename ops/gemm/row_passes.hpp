#pragma once

#include <optional>
#include <string>

#include "model/plan/plan.hpp"
#include "ops/gemm/problem.hpp"

// The launches that serving engines put between their GEMMs. Each passes over the rows of one of a plan's arrays, and
// writes those of another.
namespace tilecast {

/// Of the results.
struct PassShape {
  Count rows = 1;
  Count columns = 1;
};

/// Casts to a narrow type, and finds the scales unless the whole tensor has one, which is then known beforehand.
void add_cast_launch(PassShape shape, Scaling scaling, const std::string& in, const std::string& out, Plan& plan);

/// Each row of the input has its gates and then its values.
void add_swiglu_launch(PassShape shape, const std::string& in, const std::string& out, Plan& plan);

/// Adds up each `parts` rows of the input.
void add_sum_launch(PassShape shape, Count parts, const std::string& in, const std::string& out, Plan& plan);

}  // namespace tilecast
