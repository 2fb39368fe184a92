#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "analysis/explore/ranking.hpp"

namespace tilecast {

/// Finds a few schedules of which one is close to the best for each of many shapes. Its memory stays flat: after
/// many shapes it settles on members for those, and later shapes can only add to them.
class Cover {
 public:
  struct Member {
    Schedule schedule;
    Count shapes = 0;  ///< on which it is the best member
    double mean_loss_pct = 0;
    double worst_loss_pct = 0;
  };

  /// The schedules that are close enough on one shape, best first.
  void add(std::span<const Candidate> near_best);

  /// The most useful first. Chosen greedily, and with none that the others make needless.
  std::vector<Member> members() const;

 private:
  struct Entry {
    std::uint32_t schedule;
    float loss_pct;
  };
  struct ScheduleOrder {
    bool operator()(const Schedule& first, const Schedule& second) const;
  };

  std::span<const Entry> entries_of(std::size_t shape) const;
  const Entry* best_among(std::size_t shape, const std::vector<bool>& chosen) const;
  std::vector<bool> choose() const;
  void settle();

  std::map<Schedule, std::uint32_t, ScheduleOrder> numbers_;
  std::vector<Member> members_;    ///< by number; one with no shapes has not been chosen
  std::vector<Entry> entries_;     ///< of the shapes that are not settled
  std::vector<std::size_t> ends_;  ///< of each shape's entries
};

}  // namespace tilecast
