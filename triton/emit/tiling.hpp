#pragma once

#include <span>

#include "triton/emit/digits.hpp"

namespace tilecast::triton {

/// The grid of a plan, whose axes are the digits that matter most. Each pattern gains its moves along them. Programs
/// that have no step of the main loop are left out.
Grid tile_grid(const LoopNest& nest, std::span<Pattern> patterns, int most_axes, Following& following);

}  // namespace tilecast::triton
