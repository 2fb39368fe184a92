#include "analysis/explore/rivals.hpp"

#include <algorithm>
#include <array>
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

SpaceSize together(SpaceSize sum, const SpaceSize& more) {
  sum.legal_schedules += more.legal_schedules;
  sum.rejected_schedules += more.rejected_schedules;
  for (const auto& [reason, schedules] : more.rejected) {
    const auto known = std::ranges::find(sum.rejected, reason, &Parts::value_type::first);
    (known == sum.rejected.end() ? sum.rejected.emplace_back(reason, 0) : *known).second += schedules;
  }
  return sum;
}

/// Launches that differ only in their warps and stages have the same picks. Of two, the measured one stays.
void add_pick(Record pick, std::vector<Record>& picks) {
  const auto same = std::ranges::find_if(picks, [&](const Record& other) {
    return std::ranges::all_of(std::array{"launch_id", "warps", "stages"},
                               [&](const char* name) { return other[name] == pick[name]; });
  });
  if (same == picks.end()) return picks.push_back(std::move(pick));
  if (read_fields<Timed>(pick).measured_us) *same = std::move(pick);
}

}  // namespace

void Rivals::add(Explored explored) {
  const std::string contest = explored.found.picks.empty() ? "" : contest_of(explored.source);
  if (contest.empty()) return groups_.push_back(std::move(explored));
  const auto [known, is_first] = contests_.try_emplace(contest, Contest{groups_.size()});
  const bool is_new_space = known->second.launch_ids.insert(cell_text(explored.records.front()["launch_id"])).second;
  if (is_first) return groups_.push_back(std::move(explored));

  Explored& leader = groups_[known->second.place];
  auto space = read_fields<SpaceSize>(leader.records.front());
  if (is_new_space) space = together(std::move(space), read_fields<SpaceSize>(explored.records.front()));
  const std::size_t finalists = leader.found.finalists + (is_new_space ? explored.found.finalists : 0);
  if (time_in(explored.records.front()) < time_in(leader.records.front())) std::swap(leader, explored);
  leader.found.finalists = finalists;
  for (Record& record : explored.records) add_pick(std::move(record), leader.records);
  std::ranges::stable_sort(leader.records, {}, time_in);
  leader.records.resize(std::min(leader.records.size(), top_));
  rank_records(leader.records);
  for (Record& record : leader.records) write_fields(space, record);
}

std::vector<Explored> Rivals::take() { return std::exchange(groups_, {}); }

}  // namespace tilecast
