#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "analysis/explore/study.hpp"
#include "analysis/request/arguments.hpp"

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

  /// With `short_list`, a case has several picks unless `top` says otherwise.
  Search search(bool short_list, bool with_cover) const;

  /// The search that comes before a comparison of variants, and needs only its best pick.
  Search baseline_search() const { return {.top = 1, .threads = threads}; }

  /// How many changed GPUs each case is tuned for.
  Count variants(Study& study) const;

  /// If GPUs are to be compared, throws an InputError that this option does not go with that.
  void refuse_with_variants(std::string_view option) const;
};

/// Throws an InputError for a bad value, and for options that do not go together.
SearchRequest search_request(const Arguments& arguments);

[[noreturn]] void refuse_together(std::string_view option, std::string_view other);

/// Tunes a case for each variant of its GPU. `tuned` gets each search as it ends, and `shown` the records that follow
/// the baseline's, in their order.
void tune_variants(const Study& study, const Explored& base, const SearchRequest& request,
                   const std::function<void(const Explored&)>& tuned, const std::function<void(const Record&)>& shown);

}  // namespace tilecast
