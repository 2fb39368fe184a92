#include "cli/explore_output.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iostream>
#include <utility>

#include "analysis/answers.hpp"
#include "cli/console.hpp"
#include "report/explore_text.hpp"
#include "report/paragraph.hpp"
#include "report/prediction_text.hpp"
#include "report/readable.hpp"
#include "report/triton_configs.hpp"

namespace tilecast {
namespace {

// Each row takes a search, so pages are short, and rows are passed on at once unless the searches are tiny.
constexpr std::size_t page_rows = 100;
constexpr Count schedules_worth_a_flush = 100;

void append(std::vector<std::string>& columns, const std::vector<std::string>& more) {
  for (const std::string& column : more) {
    if (std::ranges::count(columns, column) == 0) columns.push_back(column);
  }
}

std::vector<SearchResult> results_of(std::span<const Record> records) { return {records.begin(), records.end()}; }

std::string short_list_of(const Explored& explored) {
  const auto result_of = [&](const std::optional<Pick>& pick) {
    return pick ? std::optional(Result(pick_record(explored.source, *pick))) : std::nullopt;
  };
  const Exploration& found = explored.found;
  return short_list_text({results_of(explored.records), static_cast<Count>(found.finalists), result_of(found.rival),
                          result_of(found.usual), near_tie_pct});
}

}  // namespace

ExploreOutput::ExploreOutput(const ExploreRequest& request, const CaseSource& cases, bool what_if)
    : request_(request), one_case_(cases.size() == 1) {
  if (!std::ranges::all_of(cases.kernels(), [](Kernel kernel) { return is_collective(kernel); })) {
    extras_.emplace_back(field_name(&Figures::blocks_per_sm));
    extras_.emplace_back(field_name(&Figures::shared_bytes));
  }
  if (request.search(one_case_).top > 1) extras_.emplace_back(field_name(&Place::rank));
  if (request.measure) {
    extras_.emplace_back(field_name(&Timed::measured_us));
    extras_.emplace_back(field_name(&Timed::measured_loss_pct));
  }
  append(extras_, cases.extra_columns());
  std::erase_if(extras_, [](const std::string& column) { return column.starts_with("seen_"); });
  if (request.format.value_or(Format::text) == Format::text || request.cover_only) return;

  std::vector<std::string> columns = answer_columns(cases);
  std::erase(columns, field_name(&Figures::breakdown));
  append(columns, what_if ? field_names<Change, Gain>() : field_names<Place, SpaceSize>());
  if (request.measure) append(columns, field_names<Timed>());
  writer_ = make_writer(*request.format, std::cout, columns);
}

void ExploreOutput::picked(const Explored& explored) {
  if (!request_.format && !explored.found.picks.empty())
    require_triton(std::string(explored.found.picks.front().prediction.impl));
  if (writer_) {
    for (const Record& record : explored.records) writer_->write(record);
    if (explored.found.schedules >= schedules_worth_a_flush) std::cout.flush();
  } else if (request_.cover_only || (!request_.format && request_.wants_cover(one_case_))) {
    return;
  } else if ((one_case_ || request_.of_launches) && request_.format) {
    if (!explored.found.picks.empty())
      std::cout << (!one_case_ && std::exchange(started_, true) ? "\n" : "") << short_list_of(explored);
  } else {
    held_.insert(held_.end(), explored.records.begin(), explored.records.end());
    if (request_.format && held_.size() >= page_rows) print_page();
  }
  if (request_.measure && !explored.found.picks.empty()) print_measured(explored);
}

void ExploreOutput::print_measured(const Explored& explored) {
  if (const auto loss_pct = read_fields<Timed>(explored.records.front()).measured_loss_pct) {
    first_pick_losses_pct_ += *loss_pct;
    ++first_picks_measured_;
  }
  if (!one_case_) return;
  const std::string text = first_pick_text(results_of(explored.records));
  if (request_.format != Format::text) return print_error(text);
  std::cout << paragraph("Measured", text);
}

void ExploreOutput::compared(std::span<const Record> records, bool continued) {
  if (writer_) {
    for (const Record& record : records.subspan(continued ? 1 : 0)) writer_->write(record);
  } else {
    std::cout << (std::exchange(started_, true) ? "\n" : "") << variants_text(results_of(records));
  }
  std::cout.flush();
}

void ExploreOutput::print_page() {
  if (held_.empty()) return;
  std::cout << (std::exchange(started_, true) ? "\n" : "")
            << predictions_text(std::vector<Result>(held_.begin(), held_.end()), extras_) << std::flush;
  held_.clear();
}

void ExploreOutput::covered(std::span<const std::vector<Record>> covers) {
  if (request_.format) print_page();
  std::vector<Record> members;
  for (const std::vector<Record>& cover : covers) {
    const bool one_shape = cover.size() == 1 && read_fields<Coverage>(cover.front()).shapes == 1;
    if (request_.format == Format::text && (request_.cover_only || !one_shape)) {
      std::cout << (std::exchange(started_, true) ? "\n" : "") << cover_text(results_of(cover), request_.cover_pct);
    }
    members.insert(members.end(), cover.begin(), cover.end());
  }
  if (!request_.format) {
    held_ = std::move(members);
  } else if (request_.format != Format::text) {
    write_records(*request_.format, std::cout, members);
  }
}

void ExploreOutput::finish() {
  if (writer_) writer_->finish();
  if (request_.format) print_page();
  const auto has_answer = [](const Record& record) { return read_fields<Provenance>(record).error.empty(); };
  if (!request_.format && std::ranges::any_of(held_, has_answer))
    std::cout << triton_configs(results_of(held_), request_.registers_pinned);
  if (!one_case_ && first_picks_measured_ > 0) {
    const std::string text =
        fmt::format("the first pick lost {:.2f}% against the fastest measured, on average over {} cases",
                    first_pick_losses_pct_ / first_picks_measured_, first_picks_measured_);
    if (request_.format != Format::text) print_error(text);
    if (request_.format == Format::text) std::cout << '\n' << paragraph("Measured", text);
  }
  std::cout.flush();
}

}  // namespace tilecast
