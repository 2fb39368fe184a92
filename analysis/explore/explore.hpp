#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "analysis/explore/ranking.hpp"

namespace tilecast {

inline constexpr std::size_t every_schedule = static_cast<std::size_t>(-1);

/// What to look for.
struct Search {
  std::vector<Dimension> lists;  ///< in place of the implementation's values; what the case pins overrides both
  std::size_t top = 10;
  bool pareto = false;  ///< only schedules that none beats in time, shared memory and DRAM bytes at once
  std::optional<double> near_best_pct;  ///< also keep all that the closed form puts this close to the best
  std::optional<Schedule> contender;    ///< joins the leaders, however the closed form ranks it
  int threads = 1;
  std::function<void()> checkpoint;  ///< runs now and then on the calling thread, and stops the search by throwing
};

/// A schedule as it is asked for, and its prediction by the case's engine.
struct Pick {
  Schedule schedule;
  Prediction prediction;
};

struct Exploration {
  Count schedules = 0;             ///< tried, legal or not
  Ranking ranking;                 ///< by the closed form
  std::size_t finalists = 0;       ///< that the case's engine ranked again
  std::vector<Pick> picks;         ///< best first; empty if there is a refusal
  std::optional<Pick> rival;       ///< the best finalist with another tile than the first pick
  std::optional<Pick> usual;       ///< the implementation's own choice, unless lists were given
  std::optional<Pick> contender;   ///< if it is legal
  std::optional<Refusal> refusal;  ///< `does_not_fit` for an empty space, `unsupported` if no schedule could help
};

/// The schedules that `explore` tries.
ScheduleSpace space_to_search(const Case& request, const Hardware& hardware, std::span<const Dimension> lists);

/// Ranks a case's schedules by the closed form, and the leaders again by the case's engine. The result is the same for
/// any number of threads. Throws an InputError for a case that is malformed on any GPU, and for a space that is too
/// large.
Exploration explore(const Case& request, const Hardware& hardware, const Search& search);

}  // namespace tilecast
