#include "analysis/explore/rivals.hpp"

#include <algorithm>
#include <utility>

#include "base/records/result.hpp"
#include "base/records/search.hpp"

namespace tilecast {
namespace {

double time_in(const Record& record) { return read_fields<Figures>(record).time_us; }

/// The problem, and all that the command gives but the launch. Empty if the launch has no rivals.
std::string contest_of(const SourcedCase& source) {
  std::string key = cell_text(source.extras["problem"]);
  for (const Cell& cell : source.cells) {
    if (!key.empty() && !cell.name.starts_with("launch_") && cell.name != "dtype") key.append("\n").append(cell.text);
  }
  return key;
}

/// What was measured of a launch says nothing of other warps or stages.
void drop_observations(Explored& explored) {
  const Schedule own = own_schedule(explored.source.request.problem);
  for (std::size_t pick = 0; pick < explored.found.picks.size(); ++pick) {
    if (explored.found.picks[pick].prediction.schedule == own) continue;
    for (const Field& extra : explored.source.extras.fields()) {
      if (extra.name.starts_with("measured_") || extra.name.starts_with("seen_"))
        explored.records[pick].set(extra.name, {});
    }
  }
}

}  // namespace

void Rivals::add(Explored explored) {
  const std::string contest = explored.source.error.empty() ? contest_of(explored.source) : "";
  if (explored.source.error.empty()) drop_observations(explored);
  if (contest.empty() || places_.try_emplace(contest, groups_.size()).second)
    return groups_.push_back(std::move(explored));
  Explored& leader = groups_[places_[contest]];
  if (explored.found.picks.empty()) return;
  if (leader.found.picks.empty() || time_in(explored.records.front()) < time_in(leader.records.front()))
    std::swap(leader, explored);
  if (explored.found.picks.empty()) return;

  for (Record& record : explored.records) {
    const auto is_same = [&](const Record& other) {
      return std::ranges::all_of(std::array{"launch_id", "warps", "stages"},
                                 [&](const char* name) { return other[name] == record[name]; });
    };
    const auto same = std::ranges::find_if(leader.records, is_same);
    if (same == leader.records.end()) {
      leader.records.push_back(std::move(record));
    } else if (record[field_name(&Timed::measured_us)] != Value()) {
      *same = std::move(record);
    }
  }
  std::ranges::stable_sort(leader.records, {}, time_in);
  leader.records.resize(std::min(leader.records.size(), top_));
  rank_records(leader.records);
}

std::vector<Explored> Rivals::take() { return std::exchange(groups_, {}); }

}  // namespace tilecast
