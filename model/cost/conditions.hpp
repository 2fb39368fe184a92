#pragma once

#include <optional>

namespace tilecast {

/// What L2 holds: nothing of use, what the same call left, or what calls on several sets of operands left in turn.
enum class Cache { cold, warm, rotating };

enum class Load { burst, sustained };

/// What a time is the time of.
enum class TimerKind {
  device,    ///< the sum of the launches' own times
  do_bench,  ///< events around the call, after a write that fills L2
  graph,     ///< events around a CUDA graph of several calls, over their number
};

inline constexpr int rotating_sets = 6;
inline constexpr int graph_calls = 6;

struct Conditions {
  Cache cache = Cache::cold;
  Load load = Load::burst;
  std::optional<double> clock_mhz;  ///< a locked SM clock
  bool fuse = true;
  TimerKind timer = TimerKind::device;
};

enum class Engine { sim, model };

}  // namespace tilecast
