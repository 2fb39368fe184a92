#pragma once

#include <cstddef>
#include <string>

#include "triton/ir/program.hpp"

namespace tilecast::triton {

inline constexpr std::size_t most_ir_bytes = std::size_t{16} << 20;
inline constexpr int most_operations = 100'000;  ///< once calls are inlined
inline constexpr int deepest_loop = 8;

/// Reads TTIR. Throws an InputError that names `file`, the line and the remedy.
Program read_program(std::string text, const std::string& file);

}  // namespace tilecast::triton
