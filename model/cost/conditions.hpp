#pragma once

#include <optional>

namespace tilecast {

enum class Cache { cold, warm };

enum class Load { burst, sustained };

struct Conditions {
  Cache cache = Cache::cold;
  Load load = Load::burst;
  std::optional<double> clock_mhz;  ///< a locked SM clock
  bool fuse = true;
};

enum class Engine { sim, model };

}  // namespace tilecast
