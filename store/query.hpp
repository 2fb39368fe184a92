#pragma once

#include <array>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "store/database.hpp"
#include "store/rows.hpp"

namespace tilecast {

/// The values that a problem or schedule option may have.
struct OptionFilter {
  std::string name;
  std::vector<Value> values;
};

/// Selects the cases that pass every member. An empty member passes all, and a list passes any of its items.
struct Filter {
  std::vector<Count> runs;
  std::vector<std::string> tags;
  std::string since;  ///< a UTC date, or any longer start of a run's `started_at`; included
  std::string until;  ///< likewise, and included

  std::vector<std::string> hardware;  ///< names of specs, or of GPUs as the driver gives them, in any letter case
  std::vector<std::string> kernels;
  std::vector<std::string> impls;
  std::vector<OptionFilter> options;
};

/// A run, and counts of those of its cases that a filter selects.
struct RunOverview {
  Run run;
  std::vector<std::string> hw;
  Count cases = 0;
  Count measured = 0;
  Count failed = 0;
  Count figures = 0;
};

/// A case that has both a predicted and a measured time.
struct TimePair {
  Count run_id = 0;
  Count spec_id = 0;
  std::string_view family;
  double time_us = 0;
  bool in_range = false;  ///< the measurement is within the prediction's stated range
  double roofline_us = 0;
  double measured_us = 0;
};

enum class Times { predicted, measured };

/// A case's time, which is NaN if the case failed.
struct CaseTime {
  Count case_id = 0;
  std::string_view hw;
  double time_us = 0;
};

struct StoredSpec {
  std::string hw;
  std::string text;
};

bool is_empty(const Database& database);

/// Oldest first. A filter on cases leaves out the runs that have none that pass.
std::vector<RunOverview> find_runs(const Database& database, const Filter& filter);

/// The runs of a command that never finished, newest first.
std::vector<Run> unfinished_runs(const Database& database, const std::string& command);

/// The run with this id or, failing that, the latest with this tag. Throws an InputError if there is none.
Run find_run(const Database& database, const std::string& id_or_tag);

/// Ids, by run and then in each run's own order.
std::vector<Count> find_cases(const Database& database, const Filter& filter);

/// The id of the fastest measurement of each problem on each GPU, in the order in which they were stored.
std::vector<Count> find_fastest(const Database& database, const Filter& filter);

/// Holds no lock while it calls `visit`, so that a slow reader of the output keeps no writer waiting.
void read_cases(const Database& database, std::span<const Count> ids, const std::function<void(StoredCase&&)>& visit);
std::vector<StoredCase> read_run(const Database& database, Count run_id);

/// As `read_cases`, but several times faster, since it leaves out `given`, the prediction and the measurement.
void read_questions(const Database& database, std::span<const Count> ids,
                    const std::function<void(StoredCase&&)>& visit);

/// For each distinct kernel, implementation, problem and schedule, gives the cases that each of two runs has of it, in
/// the run's order. Cases without such a time or failure are left out. SQLite sorts them in bounded memory.
void visit_like_cases(const Database& database, const Filter& filter, std::array<Count, 2> runs, Times times,
                      const std::function<void(std::span<const CaseTime>, std::span<const CaseTime>)>& visit);

void visit_time_pairs(const Database& database, const Filter& filter,
                      const std::function<void(const TimePair&)>& visit);

StoredSpec read_spec(const Database& database, Count spec_id);
std::string read_stored_plan(const Database& database, const std::string& id);
std::vector<Figure> read_figures(const Database& database, Count run_id);

}  // namespace tilecast
