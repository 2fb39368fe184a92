#pragma once

#include <string>
#include <string_view>

#include "model/case.hpp"

namespace tilecast {

enum class Op : std::uint8_t { add, mul, bias, relu, gelu, silu, maxpool };

/// Reads `bias+relu`, or `none`. Throws an InputError that names an unknown operation.
Chain parse_chain(std::string_view text);
std::string chain_text(const Chain& chain);

}  // namespace tilecast
