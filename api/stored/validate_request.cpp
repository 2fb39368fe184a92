#include "api/stored/validate_request.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "api/stored/run_arguments.hpp"
#include "base/errors.hpp"
#include "base/input/number.hpp"
#include "base/input/text.hpp"

namespace tilecast {
namespace {

using Source = ValidateRequest::Source;

void refuse(const Arguments& arguments, std::initializer_list<std::string_view> names, std::string_view reason) {
  for (const std::string_view name : names) {
    if (arguments.has(name)) throw InputError(fmt::format("{} {}", flag_name(name), reason));
  }
}

/// Suites and recordings have their problems and schedules already.
void refuse_case_options(const Arguments& arguments, std::string_view source) {
  for (const Option& option : options()) {
    if (option.name == "kernel" || option.name == "impl" || option.name == "engine") continue;
    refuse(arguments, {option.name},
           fmt::format("does not go with {}; only --kernel and --impl select among its cases", source));
  }
}

Source source_of(const Arguments& arguments) {
  if (arguments.has("launch")) {
    refuse(arguments, {"suite", "seed", "resume", "counters", "force"},
           "does not go with --launch, whose times are in its file; tilecast.triton.record measures them");
    if (!arguments.value("replay").value_or("").empty())
      refuse(arguments, {"replay"}, "FILE does not go with --launch; name one file");
    return Source::recorded_table;
  }
  if (const auto table = arguments.value("replay")) {
    refuse(arguments, {"suite", "seed", "resume", "counters", "force"},
           "does not go with --replay, which measures nothing");
    if (!table->empty()) refuse(arguments, {"cases"}, "does not go with --replay FILE; name one table");
    return table->empty() && !arguments.has("cases") ? Source::recordings : Source::recorded_table;
  }
  const bool names_a_case = arguments.has("cases") || std::ranges::any_of(arguments.flags, [](const Cell& flag) {
                              return find_option(flag.name) != nullptr && flag.name != "engine";
                            });
  if (arguments.has("suite")) {
    refuse(arguments, {"cases"}, "does not go with --suite; measure one or the other");
  } else if (names_a_case) {
    refuse(arguments, {"seed"}, "draws a suite, so it needs --suite quick or --suite full");
    return Source::query;
  } else if (arguments.has("resume") && !arguments.has("seed") && !arguments.has("shard")) {
    return Source::unfinished;
  }
  return Source::suite;
}

std::uint64_t parse_seed(const std::string& text) {
  try {
    if (const Count seed = parse_count(text); seed >= 0) return seed;
  } catch (const InputError& error) {
    throw InputError(std::string("--seed: ") + error.what());
  }
  throw InputError(fmt::format("--seed takes a whole number of zero or more, and not {}", quote(text)));
}

}  // namespace

ValidateRequest validate_request(const Arguments& arguments) {
  ValidateRequest request{.source = source_of(arguments),
                          .query = case_query(arguments),
                          .max_error_pct = percent_flag(arguments, "max_error")};
  if (const auto suite = arguments.value("suite")) request.suite = parse_suite(*suite);
  if (request.suite == Suite::speed)
    refuse(arguments, {"seed"}, "does not go with --suite speed, whose shapes are fixed");
  if (const auto seed = arguments.value("seed")) request.seed = parse_seed(*seed);
  if (const auto shard = arguments.value("shard")) request.shard = parse_shard(*shard);
  for (const std::string& kernel : list_flag(arguments, "kernel"))
    request.filter.kernels.emplace_back(name(parse_kernel(kernel)));
  for (const std::string& impl : list_flag(arguments, "impl")) request.filter.impls.push_back(lower_case(impl));
  for (const char* single : {"hw", "engine"}) {
    if (list_flag(arguments, single).size() > 1)
      throw InputError(fmt::format("validate takes one {}, not a list", flag_name(single)));
  }

  request.query.ignore_table_hardware = !request.replays() || arguments.has("hw");
  if (request.source == Source::recorded_table && !request.query.table && !arguments.has("launch")) {
    const CaseQuery recording = query_of_recording(*arguments.value("replay"));
    request.query.table = recording.table;
    std::ranges::copy(recording.options, std::back_inserter(request.query.options));
  }
  if (request.source == Source::suite || request.source == Source::recordings) {
    refuse_case_options(arguments, request.source == Source::suite ? "--suite" : "--replay without a file");
    std::erase_if(request.query.options, [](const Cell& cell) { return cell.name == "kernel" || cell.name == "impl"; });
  }
  if (request.source == Source::suite) check_in_suites(request.suite, request.filter);
  if (request.source == Source::unfinished)
    refuse(arguments, {"set", "engine"}, "cannot change the predictions of a run that has begun");
  return request;
}

}  // namespace tilecast
