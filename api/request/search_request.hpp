#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "analysis/explore/study.hpp"
#include "api/request/arguments.hpp"

namespace tilecast {

inline constexpr std::size_t default_top = 10;
inline constexpr double default_cover_pct = 5;

/// What `explore` is asked to find, whatever then becomes of it.
struct SearchRequest {
  CaseQuery query;
  std::optional<std::size_t> top;  ///< if it is given
  int threads = 1;
  double cover_pct = 0;
  bool cover_only = false;
  bool pareto = false;
  bool sensitivity = false;
  bool of_launches = false;          ///< the cases are the launches of a file
  bool short_lists = false;          ///< each of several cases has as many picks as one alone would
  bool cover_of_several = false;     ///< several cases have a cover beside their picks
  std::function<void()> checkpoint;  ///< see `Search::checkpoint`

  bool wants_cover(bool one_case) const { return cover_only || (cover_of_several && !one_case); }
  Search search(bool one_case) const;

  /// If GPUs are to be compared, throws an InputError that this option does not go with that.
  void refuse_with_variants(std::string_view option) const;
};

/// Throws an InputError for a bad value, and for options that do not go together.
SearchRequest search_request(const Arguments& arguments);

[[noreturn]] void refuse_together(std::string_view option, std::string_view other);

}  // namespace tilecast
