#pragma once

#include <span>

#include "triton/emit/pattern.hpp"

namespace tilecast::triton {

/// Who has read a load's elements before it.
enum class Reread { no, by_neighbours, by_its_tile };

/// The patterns have all their moves.
Reread reread_of(const Pattern& load, std::span<const Pattern> earlier, Following& following);

}  // namespace tilecast::triton
