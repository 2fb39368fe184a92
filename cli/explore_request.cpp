#include "cli/explore_request.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "analysis/explore/what_if.hpp"
#include "analysis/parallel.hpp"
#include "cli/common_flags.hpp"
#include "cli/database_flags.hpp"
#include "model/errors.hpp"
#include "model/input/number.hpp"
#include "model/input/text.hpp"
#include "model/suggest.hpp"

namespace tilecast {
namespace {

constexpr std::size_t default_top = 10;
constexpr double default_cover_pct = 5;
constexpr Count most_threads = 1024;

Count count_flag(std::string_view name, const std::string& text, Count most, std::string_view or_else = {}) {
  const double number = as_number(text).value_or(0);
  if (number < 1 || number > most || number != static_cast<Count>(number)) {
    throw InputError(
        fmt::format("--{} takes a whole number from 1 to {}{}, and not {}", name, most, or_else, quote(text)));
  }
  return static_cast<Count>(number);
}

std::optional<Format> format_of(const Arguments& arguments) {
  const std::string name = lower_case(arguments.value("format").value_or("text"));
  if (name == "triton") return std::nullopt;
  try {
    return parse_format(name);
  } catch (const InputError&) {
    constexpr std::array<std::string_view, 5> names{"text", "json", "csv", "markdown", "triton"};
    throw InputError(unknown_name_message("format", name, names));
  }
}

/// Each of these decides what the rows are, so only some of them go together.
void check_combination(const ExploreRequest& request) {
  const bool variants = Settings(request.query.settings).variants() > 0;
  if (variants && request.sensitivity) throw InputError("--sensitivity takes one GPU; give each --set one value");
  const auto refuse = [](bool given, std::string_view option, std::string_view other) {
    if (given) throw InputError(fmt::format("{} does not go with {}; leave one out", option, other));
  };
  if (variants || request.sensitivity) {
    const std::string_view what_if = variants ? "a list in --set" : "--sensitivity";
    refuse(request.measure, "--measure", what_if);
    refuse(request.pareto, "--pareto", what_if);
    refuse(request.cover_only, "--cover", what_if);
    refuse(!request.format, "--format triton", what_if);
  }
  refuse(request.cover_only && request.measure, "--measure", "--cover");
  refuse(request.cover_only && request.pareto, "--pareto", "--cover");
}

}  // namespace

bool ExploreRequest::wants_cover(bool one_case) const {
  if (cover_only) return true;
  return !one_case && !measure && (format ? format == Format::text : !top && !pareto);
}

Search ExploreRequest::search(bool one_case) const {
  const std::size_t usual_top = pareto ? every_schedule : one_case || measure ? default_top : 1;
  return {.top = top.value_or(usual_top),
          .pareto = pareto,
          .near_best_pct = wants_cover(one_case) ? std::optional(cover_pct) : std::nullopt,
          .threads = threads};
}

std::vector<Flag> explore_flags() {
  const auto search = [](const char* name, const char* placeholder, std::string help, Flag::Takes takes) {
    return Flag{name, placeholder, std::move(help), takes, "Search"};
  };
  using enum Flag::Takes;
  std::vector<Flag> flags{
      search("top", "K|all",
             fmt::format("schedules to show for each case (default {}, or 1 for several cases)", default_top), one),
      search("pareto", "", "show those that no other beats in time, shared memory and DRAM bytes at once", nothing),
      search("cover", "PCT",
             fmt::format("show only a small set that holds every case this close to its best (default {})",
                         default_cover_pct),
             optional),
      search("sensitivity", "", "rank the GPU's resources by what 10% more of each would buy", nothing),
      search("measure", "", "time the schedules shown on this machine's GPU, and store the times", nothing),
      search("threads", "N", "threads to search on (default: all cores)", one),
  };
  std::ranges::move(case_flags(), std::back_inserter(flags));
  std::ranges::find(flags, "set", &Flag::name)->help += "; with a list of values, each is tuned and compared";
  flags.push_back({"format", "FORMAT", "text, json, csv, markdown, or triton for a triton.Config list (default text)"});
  std::ranges::move(save_flags(), std::back_inserter(flags));
  return flags;
}

ExploreRequest explore_request(const Arguments& arguments) {
  const auto threads = arguments.value("threads");
  ExploreRequest request{
      .query = case_query(arguments),
      .format = format_of(arguments),
      .threads = threads ? static_cast<int>(count_flag("threads", *threads, most_threads)) : usable_cores(),
      .cover_pct =
          arguments.value("cover").value_or("").empty() ? default_cover_pct : *percent_flag(arguments, "cover"),
      .cover_only = arguments.has("cover"),
      .pareto = arguments.has("pareto"),
      .sensitivity = arguments.has("sensitivity"),
      .measure = arguments.has("measure"),
      .registers_pinned = arguments.has("registers")};
  if (const auto top = arguments.value("top")) {
    request.top = lower_case(*top) == "all" ? every_schedule : count_flag("top", *top, max_sweep_points, ", or all");
  }
  check_combination(request);

  const auto impl = arguments.value("impl");
  if (!request.format && lower_case(impl.value_or("triton")) != "triton") {
    throw InputError(
        fmt::format("--format triton lists Triton's schedules, and not those of {}; use --impl triton", quote(*impl)));
  }
  // A GPU's usual library cannot be given a schedule.
  if (!impl && (!request.format || request.measure)) request.query.options.push_back({"impl", "triton"});
  return request;
}

}  // namespace tilecast
