#include "api/explore.hpp"

#include <fmt/core.h>

#include <map>
#include <utility>

#include "analysis/explore/rivals.hpp"
#include "base/records/search.hpp"

namespace tilecast {
namespace {

constexpr std::size_t variants_on_a_page = 100;

}  // namespace

ExploreRun::ExploreRun(SearchRequest request, Messages& messages)
    : request_(std::move(request)),
      messages_(messages),
      study_(request_.query),
      one_case_(study_.cases().size() == 1),
      variants_(request_.sensitivity ? std::ssize(sensitivity_variants(study_.cases().kernels().front()))
                                     : study_.settings().variants()),
      tally_(messages, one_case_) {
  messages_.warn_all(study_.cases().take_warnings());
  study_.check_size(1 + variants_);
}

void ExploreRun::run(ExploreListener& listener) {
  const bool wants_cover = variants_ == 0 && request_.wants_cover(one_case_);
  // Variants are compared with the best pick alone.
  Search search = variants_ > 0 ? Search{.top = 1, .threads = request_.threads} : request_.search(one_case_);
  search.checkpoint = request_.checkpoint;
  Covers covers;
  const bool ranks_rivals = request_.of_launches && variants_ == 0 && !request_.pareto;
  Rivals rivals(search.top);
  study_.run(search, [&](const Explored& explored) {
    messages_.warn_all(study_.cases().take_warnings());
    count(explored);
    listener.searched(explored);
    if (wants_cover) covers.add(explored);
    if (ranks_rivals) return rivals.add(explored);
    variants_ > 0 ? compare_variants(explored, listener) : listener.picked(explored);
  });
  for (const Explored& group : rivals.take()) listener.picked(group);
  if (wants_cover) listener.covered(covers.records());
}

void ExploreRun::count(const Explored& explored) {
  if (!explored.source.error.empty()) {
    tally_.add_malformed(explored.source);
  } else if (explored.found.refusal) {
    tally_.add(*explored.found.refusal);
  } else {
    tally_.add(explored.source, explored.found.picks.front().prediction);
  }
}

void ExploreRun::compare_variants(const Explored& base, ExploreListener& listener) const {
  std::vector<Record> page{Study::baseline_record(base)};
  if (base.found.picks.empty()) return listener.compared(page, false);
  const auto tune = [&](const Variant& variant) {
    const Explored tuned =
        study_.explore_variant(base, variant, {.top = request_.top.value_or(1), .threads = request_.threads});
    listener.searched(tuned);
    return tuned.records.front();
  };
  bool continued = false;
  const auto show = [&](Record record) {
    if (page.size() > variants_on_a_page) {
      listener.compared(page, std::exchange(continued, true));
      page.resize(1);
    }
    page.push_back(std::move(record));
  };
  for (Count index = 0; index < study_.settings().variants(); ++index) show(tune(study_.settings().variant(index)));
  if (request_.sensitivity) {
    std::multimap<double, Record, std::greater<>> by_gain;
    for (const Variant& variant : sensitivity_variants(base.source.request.problem.kernel)) {
      const Record record = tune(variant);
      by_gain.emplace(read_fields<Gain>(record).gain_pct.value_or(0), record);
    }
    while (by_gain.size() > request_.top.value_or(every_schedule)) by_gain.erase(std::prev(by_gain.end()));
    for (auto& [gain_pct, record] : by_gain) show(std::move(record));
  }
  listener.compared(page, continued);
}

ExitStatus ExploreRun::finish() {
  messages_.warn_all(study_.cases().take_warnings());
  const ExitStatus status = tally_.finish();
  if (status != ExitStatus::success || tally_.refused() == 0) return status;
  if (tally_.refused() == tally_.cases()) return tally_.refuse();
  messages_.warn(fmt::format("{} of {} cases have no schedule; the first because {}", tally_.refused(), tally_.cases(),
                             tally_.first_refusal().reason));
  return status;
}

}  // namespace tilecast
