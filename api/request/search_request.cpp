#include "api/request/search_request.hpp"

#include <fmt/format.h>

#include "analysis/parallel.hpp"
#include "base/errors.hpp"
#include "base/input/number.hpp"
#include "base/input/text.hpp"

namespace tilecast {
namespace {

constexpr Count most_threads = 1024;

Count count_flag(std::string_view name, const std::string& text, Count most, std::string_view or_else = {}) {
  const double number = as_number(text).value_or(0);
  if (number < 1 || number > most || number != static_cast<Count>(number)) {
    throw InputError(
        fmt::format("--{} takes a whole number from 1 to {}{}, and not {}", name, most, or_else, quote(text)));
  }
  return static_cast<Count>(number);
}

}  // namespace

Search SearchRequest::search(bool one_case) const {
  const std::size_t usual_top = pareto ? every_schedule : one_case || short_lists ? default_top : 1;
  return {.top = top.value_or(usual_top),
          .pareto = pareto,
          .near_best_pct = wants_cover(one_case) ? std::optional(cover_pct) : std::nullopt,
          .threads = threads};
}

void SearchRequest::refuse_with_variants(std::string_view option) const {
  if (sensitivity) refuse_together(option, "--sensitivity");
  if (Settings(query.settings).variants() > 0) refuse_together(option, "a list in --set");
}

void refuse_together(std::string_view option, std::string_view other) {
  throw InputError(fmt::format("{} does not go with {}; leave one out", option, other));
}

SearchRequest search_request(const Arguments& arguments) {
  const auto threads = arguments.value("threads");
  SearchRequest request{
      .query = case_query(arguments),
      .threads = threads ? static_cast<int>(count_flag("threads", *threads, most_threads)) : usable_cores(),
      .cover_pct =
          arguments.value("cover").value_or("").empty() ? default_cover_pct : *percent_flag(arguments, "cover"),
      .cover_only = arguments.has("cover"),
      .pareto = arguments.has("pareto"),
      .sensitivity = arguments.has("sensitivity")};
  request.short_lists = request.of_launches = arguments.has("launch");
  if (const auto top = arguments.value("top")) {
    request.top = lower_case(*top) == "all" ? every_schedule : count_flag("top", *top, max_sweep_points, ", or all");
  }

  // Each of these decides what the rows are, so only some of them go together.
  if (Settings(request.query.settings).variants() > 0 && request.sensitivity)
    throw InputError("--sensitivity takes one GPU; give each --set one value");
  if (request.pareto) request.refuse_with_variants("--pareto");
  if (request.cover_only) request.refuse_with_variants("--cover");
  if (request.cover_only && request.pareto) refuse_together("--pareto", "--cover");
  return request;
}

}  // namespace tilecast
