#include "model/lowering/triton.hpp"

#include <fmt/core.h>

#include <bit>

#include "model/lowering/parts.hpp"

namespace tilecast {

std::optional<Refusal> require_triton_shape(std::initializer_list<std::pair<std::string_view, int>> sides, int warps) {
  for (const auto& [option, side] : sides) {
    if (side < smallest_triton_tile || !std::has_single_bit(static_cast<unsigned>(side))) {
      return unsupported(fmt::format("triton needs --{} to be a power of two, {} or more, and it is {}", option,
                                     smallest_triton_tile, side));
    }
  }
  if (std::has_single_bit(static_cast<unsigned>(warps))) return std::nullopt;
  return unsupported(fmt::format("triton needs --warps to be a power of two, and it is {}", warps));
}

MatrixPath triton_path(MatrixPath fastest, int tile_m, int warps) {
  const bool too_small = tile_m < warpgroup_rows || warps < warpgroup_warps;
  return fastest == MatrixPath::async_mma && too_small ? MatrixPath::mma : fastest;
}

}  // namespace tilecast
