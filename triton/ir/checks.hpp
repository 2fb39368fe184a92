#pragma once

#include "triton/ir/program.hpp"

namespace tilecast::triton {

/// Whether an operation's operands, results and attributes suit one another, as far as later passes rely on that.
bool is_well_formed(const Op& op, const Program& program);

}  // namespace tilecast::triton
