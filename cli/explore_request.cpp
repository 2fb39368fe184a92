#include "cli/explore_request.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/errors.hpp"
#include "base/input/text.hpp"
#include "base/suggest.hpp"
#include "cli/common_flags.hpp"
#include "cli/database_flags.hpp"

namespace tilecast {
namespace {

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
  if (request.measure && request.of_launches)
    throw InputError("--measure does not go with --launch; tilecast.triton.autotune times configs where they run");
  if (request.measure) request.refuse_with_variants("--measure");
  if (!request.format) request.refuse_with_variants("--format triton");
  if (request.cover_only && request.measure) refuse_together("--measure", "--cover");
}

}  // namespace

void require_triton(const std::string& impl) {
  if (lower_case(impl) == "triton") return;
  throw InputError(
      fmt::format("--format triton lists Triton's schedules, and not those of {}; use --impl triton", quote(impl)));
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
  ExploreRequest request{search_request(arguments), format_of(arguments), arguments.has("measure"),
                         arguments.has("registers")};
  check_combination(request);
  request.short_lists = request.short_lists || request.measure;
  request.cover_of_several =
      !request.short_lists && (request.format ? request.format == Format::text : !request.top && !request.pareto);

  const auto impl = arguments.value("impl");
  if (!request.format && impl) require_triton(*impl);
  // A GPU's usual library cannot be given a schedule.
  if (!impl && (!request.format || request.measure)) request.query.options.push_back({"impl", "triton"});
  return request;
}

}  // namespace tilecast
