#include "analysis/explore/cover.hpp"

#include <algorithm>
#include <utility>

namespace tilecast {
namespace {

constexpr std::size_t most_open_entries = 1 << 16;

std::pair<int, int> order_of(const std::optional<Cluster>& cluster) {
  return cluster ? std::pair{cluster->m, cluster->n} : std::pair{0, 0};
}
template <typename Number>
std::pair<int, int> order_of(const std::optional<Number>& number) {
  return {number.has_value(), static_cast<int>(number.value_or(Number{}))};
}

}  // namespace

bool Cover::ScheduleOrder::operator()(const Schedule& first, const Schedule& second) const {
  std::strong_ordering order = std::strong_ordering::equal;
  for_each_schedule_option([&](std::string_view, auto option) {
    if (std::is_eq(order)) order = order_of(first.*option) <=> order_of(second.*option);
  });
  return std::is_lt(order);
}

void Cover::add(std::span<const Candidate> near_best) {
  if (near_best.empty()) return;
  for (const Candidate& candidate : near_best) {
    const auto number = numbers_.try_emplace(candidate.schedule, numbers_.size()).first->second;
    if (number == members_.size()) members_.push_back({candidate.schedule});
    entries_.push_back({number, static_cast<float>(100 * (candidate.time_us / near_best.front().time_us - 1))});
  }
  ends_.push_back(entries_.size());
  if (entries_.size() >= most_open_entries) settle();
}

std::span<const Cover::Entry> Cover::entries_of(std::size_t shape) const {
  return std::span(entries_).first(ends_[shape]).subspan(shape == 0 ? 0 : ends_[shape - 1]);
}

const Cover::Entry* Cover::best_among(std::size_t shape, const std::vector<bool>& chosen) const {
  for (const Entry& entry : entries_of(shape)) {
    if (chosen[entry.schedule]) return &entry;
  }
  return nullptr;
}

std::vector<bool> Cover::choose() const {
  std::vector<bool> chosen(members_.size());
  for (std::size_t number = 0; number < chosen.size(); ++number) chosen[number] = members_[number].shapes > 0;
  std::vector<std::size_t> order;
  while (true) {
    std::vector<std::pair<Count, double>> worth(numbers_.size());  // shapes gained, and the negated loss on them
    for (std::size_t shape = 0; shape < ends_.size(); ++shape) {
      if (best_among(shape, chosen) != nullptr) continue;
      for (const Entry& entry : entries_of(shape)) {
        ++worth[entry.schedule].first;
        worth[entry.schedule].second -= entry.loss_pct;
      }
    }
    const auto best = std::ranges::max_element(worth);
    if (best == worth.end() || best->first == 0) break;
    chosen[order.emplace_back(best - worth.begin())] = true;
  }
  for (const std::size_t number : order) {
    chosen[number] = false;
    for (std::size_t shape = 0; shape < ends_.size() && !chosen[number]; ++shape) {
      chosen[number] = best_among(shape, chosen) == nullptr;
    }
  }
  return chosen;
}

void Cover::settle() {
  const std::vector<bool> chosen = choose();

  for (std::size_t shape = 0; shape < ends_.size(); ++shape) {
    const Entry& best = *best_among(shape, chosen);
    Member& member = members_[best.schedule];
    member.mean_loss_pct += (best.loss_pct - member.mean_loss_pct) / ++member.shapes;
    member.worst_loss_pct = std::max<double>(member.worst_loss_pct, best.loss_pct);
  }
  entries_.clear();
  ends_.clear();
}

std::vector<Cover::Member> Cover::members() const {
  Cover settled = *this;
  settled.settle();
  std::vector<Member> members = std::move(settled.members_);
  std::erase_if(members, [](const Member& member) { return member.shapes == 0; });
  std::ranges::stable_sort(members, std::greater{}, &Member::shapes);
  return members;
}

}  // namespace tilecast
