#pragma once

#include <string_view>

#include "model/gemm/epilogue_rules.hpp"
#include "model/lowering/request.hpp"

// What follows a product: inside its launch, or as launches of their own.
namespace tilecast {

/// Adds the chain of a request's product to the launch of its plan that writes the results. A pooled product has the
/// rows of each window next to one another.
void fuse_epilogue(const Request& request, Plan& plan);

/// Lowers a GEMM or a convolution with the part of its epilogue that the implementation fuses, and appends a launch for
/// each of the other operations. Throws an InputError for a chain that cannot follow the kernel.
Lowered lower_with_epilogue(std::string_view impl, Lowered (*lower)(const Request&), const Request& request);

}  // namespace tilecast
