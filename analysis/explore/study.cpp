#include "analysis/explore/study.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "analysis/answers.hpp"
#include "analysis/map_in_order.hpp"
#include "analysis/observations.hpp"
#include "base/errors.hpp"
#include "base/records/result.hpp"
#include "base/records/search.hpp"

namespace tilecast {
namespace {

constexpr Count longest_list = 10'000;

/// Threads share out the schedules of a space of this size or more, and otherwise the cases.
constexpr double space_worth_sharing = 128;

bool is_list(const Cell& cell) { return cell.text.find_first_of(",:") != std::string::npos; }

/// A whole tile counts as a list beside a list for one of its sides, which a pin would override.
bool is_schedule_list(const Cell& cell, const CaseQuery& query) {
  const Option* option = find_option(cell.name);
  if (option == nullptr || option->group != OptionGroup::schedule) return false;
  const auto lists_a_side = [](const Cell& other) { return other.name.starts_with("tile_") && is_list(other); };
  return is_list(cell) || (cell.name == "tile" && std::ranges::any_of(query.options, lists_a_side));
}

CaseQuery without_lists(const CaseQuery& query, const Settings& settings) {
  CaseQuery rest = query;
  rest.settings = settings.fixed();
  std::erase_if(rest.options, [&](const Cell& cell) { return is_schedule_list(cell, query); });
  return rest;
}

Dimension read_list(const Cell& list, Kernel kernel) {
  const Axis axis(list.name, list.text, find_option(list.name)->access.type);
  if (axis.size() > longest_list) {
    throw InputError(fmt::format("{} has {} values, and a schedule option takes at most {}; take larger steps",
                                 flag_name(list.name), axis.size(), longest_list));
  }
  Dimension dimension;
  for (Count index = 0; index < axis.size(); ++index) {
    const std::vector<Cell> cells{{"kernel", std::string(name(kernel))}, {list.name, axis[index]}};
    const Schedule choice = make_case(cells).schedule;
    if (std::ranges::count(dimension.choices, choice) == 0) dimension.choices.push_back(choice);
  }
  return dimension;
}

Record with_extras(Record record, const Record& extras) {
  for (const Field& extra : extras.fields()) record.set(extra.name, extra.value);
  return record;
}

Record refusal_record(const SourcedCase& source, const Hardware& hardware, const Refusal& refusal) {
  return with_extras(result_record(source.request, hardware, refusal), source.extras);
}

std::vector<Record> ranked_records(const SourcedCase& source, const Exploration& found) {
  SpaceSize space{.legal_schedules = found.ranking.legal, .rejected_schedules = found.schedules - found.ranking.legal};
  for (const Rejection& rejection : found.ranking.rejected)
    space.rejected.emplace_back(rejection.reason, rejection.schedules);
  std::vector<Record> records;
  if (found.refusal) records.push_back(refusal_record(source, source.spec->hardware, *found.refusal));
  for (const Pick& pick : found.picks) records.push_back(pick_record(source, pick));
  if (!found.refusal) rank_records(records);
  for (Record& record : records) write_fields(space, record);
  return records;
}

/// The schedules of a case, or 1 if it has no search.
double space_size(const SourcedCase& source, std::span<const Dimension> lists) try {
  return space_to_search(source.request, source.spec->hardware, lists).size();
} catch (const InputError&) {
  return 1;  // the fault is reported with the case
}

}  // namespace

Study::Study(const CaseQuery& query) : settings_(query.settings), cases_(without_lists(query, settings_)) {
  for (const Kernel kernel : cases_.kernels()) {
    // A whole tile goes first, so that a side that is given beside it overrides it.
    for (const bool shorthands : {true, false}) {
      for (const Cell& cell : query.options) {
        if (!is_schedule_list(cell, query)) continue;
        const Option& option = *find_option(cell.name);
        const bool for_another_kernel = !option.applies_to(kernel) && cases_.kernels().size() > 1;
        if (option.is_shorthand() != shorthands || for_another_kernel) continue;
        lists_[kernel].push_back(read_list(cell, kernel));
      }
    }
  }
  first_ = cases_.next();
  if (!first_ || !first_->error.empty()) return;
  settings_.check(*first_->spec);
  first_schedules_ = space_size(*first_, search_for(first_->request.problem.kernel, {}).lists);
}

Search Study::search_for(Kernel kernel, Search search) const {
  if (const auto lists = lists_.find(kernel); lists != lists_.end()) search.lists = lists->second;
  return search;
}

Explored Study::explore_case(SourcedCase source, const Search& search) const {
  Explored explored;
  try {
    if (source.error.empty()) {
      explored.found =
          explore(source.request, source.spec->hardware, search_for(source.request.problem.kernel, search));
      explored.records = ranked_records(source, explored.found);
    }
  } catch (const InputError& error) {
    source.error = error.what();
  }
  if (!source.error.empty()) explored.records = {answer(source).record};
  explored.source = std::move(source);
  return explored;
}

void Study::check_size(Count searches_per_case) const {
  double listed = 1;
  for (const auto& [kernel, lists] : lists_) listed = std::max(listed, ScheduleSpace{lists}.size());
  const double points = listed * cases_.size().value_or(1) * searches_per_case;
  if (points <= max_sweep_points) return;
  throw InputError(
      fmt::format("the sweep has {:.0f} points, which passes the limit of {}; take larger steps or fewer lists", points,
                  max_sweep_points));
}

void Study::run(const Search& search, const std::function<void(Explored&)>& deliver) {
  const auto next = [&] { return first_ ? std::exchange(first_, std::nullopt) : cases_.next(); };
  if (first_schedules_ >= space_worth_sharing || cases_.size() == 1) {
    while (auto source = next()) {
      Explored explored = explore_case(std::move(*source), search);
      deliver(explored);
    }
    return;
  }
  Search alone = search;
  alone.threads = 1;
  alone.checkpoint = {};
  map_in_order(
      search.threads, next, [&](SourcedCase& source) { return explore_case(std::move(source), alone); }, deliver);
}

Record Study::baseline_record(const Explored& base) {
  if (base.found.picks.empty()) return base.records.front();
  const Pick& best = base.found.picks.front();
  Record record = pick_record(base.source, best);
  write_fields(Change{}, record);
  write_fields(Gain{.gain_pct = 0.0,
                    .untuned_time_us = best.prediction.time_us,
                    .base_bound = std::string(best.prediction.bound)},
               record);
  return record;
}

Explored Study::explore_variant(const Explored& base, const Variant& variant, const Search& search) const {
  SourcedCase source = base.source;
  const Pick& best = base.found.picks.front();
  Exploration found;
  try {
    source.spec = std::make_shared<const Spec>(with_settings(*source.spec, variant.settings));
    found = retune(source.request, source.spec->hardware, search_for(source.request.problem.kernel, search), best);
  } catch (const InputError& error) {
    found.refusal = Refusal{.reason = error.what()};
  }
  Record record = found.refusal ? refusal_record(source, source.spec->hardware, *found.refusal)
                                : pick_record(source, found.picks.front());
  write_fields(Change{.variant = fmt::format("{}", fmt::join(variant.settings, " ")), .resource = variant.resource},
               record);
  if (!found.refusal) {
    write_fields(
        Gain{.gain_pct = 100 * (best.prediction.time_us / found.picks.front().prediction.time_us - 1),
             .untuned_time_us = found.contender ? std::optional(found.contender->prediction.time_us) : std::nullopt,
             .base_bound = std::string(best.prediction.bound)},
        record);
  }
  return {std::move(source), std::move(found), {std::move(record)}};
}

void rank_records(std::span<Record> picks) {
  const auto time_us = [](const Record& record) { return std::get<double>(record[field_name(&Figures::time_us)]); };
  Count rank = 0;
  for (Record& pick : picks) {
    const double loss_pct = 100 * (time_us(pick) / time_us(picks.front()) - 1);
    ++rank;
    write_fields(Place{.rank = rank, .loss_pct = loss_pct, .near_tie = rank > 1 && loss_pct <= near_tie_pct}, pick);
  }
}

Record pick_record(const SourcedCase& source, const Pick& pick) {
  Case request = source.request;
  request.schedule = pick.schedule;
  Record extras = source.extras;
  drop_stale_observations(request, extras);
  return with_extras(result_record(request, source.spec->hardware, pick.prediction), extras);
}

void Covers::add(const Explored& explored) {
  if (explored.found.picks.empty()) return;
  Record key;
  for (const std::string_view column :
       {field_name(&Asked::hw), field_name(&Asked::kernel), field_name(&Asked::impl), field_name(&Asked::dtype)})
    key.set(column, explored.records.front()[column]);
  const auto known = std::ranges::find(covers_, key, &std::pair<Record, Cover>::first);
  (known == covers_.end() ? covers_.emplace_back(key, Cover()) : *known).second.add(explored.found.ranking.near_best);
}

std::vector<std::vector<Record>> Covers::records() const {
  std::vector<std::vector<Record>> all;
  for (const auto& [key, cover] : covers_) {
    std::vector<Record>& records = all.emplace_back();
    for (const Cover::Member& member : cover.members()) {
      Record& record = records.emplace_back(key);
      for_each_schedule_option([&](std::string_view option, auto) {
        const Value value = find_option(option)->access.write({.schedule = member.schedule});
        if (value != Value()) record.set(option, value);
      });
      write_fields(
          Coverage{
              .shapes = member.shapes, .mean_loss_pct = member.mean_loss_pct, .worst_loss_pct = member.worst_loss_pct},
          record);
    }
  }
  std::erase_if(all, [](const std::vector<Record>& records) { return records.empty(); });
  return all;
}

}  // namespace tilecast
