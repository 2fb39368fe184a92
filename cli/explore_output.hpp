#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "analysis/explore/study.hpp"
#include "cli/explore_request.hpp"
#include "report/writer.hpp"

namespace tilecast {

/// Prints the results of `explore` in the form that was asked for, as they come.
class ExploreOutput {
 public:
  ExploreOutput(const ExploreRequest& request, const CaseSource& cases, bool what_if);

  void add(const Explored& explored);

  /// The records of a GPU as it is, and of some of its variants.
  void add_variants(std::span<const Record> records, bool continued);

  void finish();

 private:
  void print_page();
  void print_covers();
  void print_measured(const Explored& explored);

  const ExploreRequest& request_;
  bool one_case_;
  std::vector<std::string> extras_;       ///< columns that text shows beside the usual ones
  std::unique_ptr<RecordWriter> writer_;  ///< for JSON, CSV and Markdown rows
  std::vector<Record> held_;              ///< for a page of text, or for Triton's configs
  Covers covers_;
  bool started_ = false;
  double first_pick_losses_pct_ = 0;
  Count first_picks_measured_ = 0;
};

}  // namespace tilecast
