#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "analysis/case_source.hpp"
#include "analysis/explore/cover.hpp"
#include "analysis/explore/explore.hpp"
#include "analysis/explore/what_if.hpp"

// A search for each case of a query, with the results as records.
namespace tilecast {

/// Schedules this close to the best are too close for a prediction to tell apart.
inline constexpr double near_tie_pct = 2;

/// A case, and what its search found.
struct Explored {
  SourcedCase source;  ///< its `error` says why it is malformed, if it is
  Exploration found;
  std::vector<Record> records;  ///< one for each pick, or one with an `error`
};

/// The cases of a query. Lists of schedule options and of spec values do not multiply them: the first make up each
/// case's design space, and the second the variants of its GPU.
class Study {
 public:
  /// Throws an InputError for whatever is wrong with the query.
  explicit Study(const CaseQuery& query);

  CaseSource& cases() { return cases_; }
  const Settings& settings() const { return settings_; }

  /// Null for a table with no rows.
  const SourcedCase* first_case() const { return first_ ? &*first_ : nullptr; }

  /// Throws an InputError if the cases, the searches for each, and the lists of schedule options make too many points.
  void check_size(Count searches_per_case) const;

  /// Searches each case in flat memory, on `search.threads` threads. `deliver` gets them in order, on the calling
  /// thread.
  void run(const Search& search, const std::function<void(Explored&)>& deliver);

  /// The first pick for the case's own GPU, to set beside those for its variants.
  static Record baseline_record(const Explored& base);

  /// The best schedule for a variant of the GPU of a case that has a pick. Its record says what the change buys.
  Explored explore_variant(const Explored& base, const Variant& variant, const Search& search) const;

 private:
  Search search_for(Kernel kernel, Search search) const;
  Explored explore_case(SourcedCase source, const Search& search) const;

  Settings settings_;
  CaseSource cases_;
  std::map<Kernel, std::vector<Dimension>> lists_;
  std::optional<SourcedCase> first_;
  double first_schedules_ = 1;
};

/// Numbers picks, which are in order, and says how much each loses against the first.
void rank_records(std::span<Record> picks);

/// A pick's result, with the columns of the case's table that pass through.
Record pick_record(const SourcedCase& source, const Pick& pick);

/// A cover for each combination of GPU, kernel, implementation and type among the cases.
class Covers {
 public:
  void add(const Explored& explored);

  /// For each cover, a record for each member.
  std::vector<std::vector<Record>> records() const;

 private:
  std::vector<std::pair<Record, Cover>> covers_;
};

}  // namespace tilecast
