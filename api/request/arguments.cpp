#include "api/request/arguments.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/case_source.hpp"
#include "analysis/table/columns.hpp"
#include "base/errors.hpp"
#include "base/input/number.hpp"
#include "base/input/text.hpp"
#include "base/suggest.hpp"

namespace tilecast {

bool Arguments::has(std::string_view name) const { return value(name).has_value(); }

std::optional<std::string> Arguments::value(std::string_view name) const {
  const auto found = std::ranges::find(flags, name, &Cell::name);
  return found == flags.end() ? std::nullopt : std::optional(found->text);
}

std::vector<std::string> Arguments::values(std::string_view name) const {
  std::vector<std::string> found;
  for (const Cell& flag : flags) {
    if (flag.name == name) found.push_back(flag.text);
  }
  return found;
}

CaseQuery case_query(const Arguments& arguments) {
  CaseQuery query{.settings = arguments.values("set"), .table = arguments.value("cases")};
  for (const auto& [name, text] : arguments.flags) {
    const Option* option = find_option(name);
    if (option == nullptr && name != "hw" && name != "mig") continue;
    const bool switch_alone = option != nullptr && option->access.type == OptionType::flag && text.empty();
    query.options.push_back({name, switch_alone ? "on" : text});
  }
  if (arguments.has("plan") && !arguments.has("kernel"))
    query.options.push_back({"kernel", std::string(name(plan_kernel))});
  if (arguments.has("launch") && arguments.has("plan"))
    throw InputError("--launch does not go with --plan; leave one out");
  if (arguments.has("launch") && !arguments.has("kernel"))
    query.options.push_back({"kernel", std::string(name(launch_kernel))});
  return query;
}

std::optional<double> percent_flag(const Arguments& arguments, std::string_view name) {
  const auto text = arguments.value(name);
  if (!text) return std::nullopt;
  const auto percent = as_number(text->substr(0, text->size() - (text->ends_with('%') ? 1 : 0)));
  if (percent.value_or(-1) < 0) {
    throw InputError(
        fmt::format("{} takes a percentage of zero or more, such as 5, and not {}", flag_name(name), quote(*text)));
  }
  return percent;
}

void refuse_unknown_flag(const std::string& typed, const std::vector<std::string>& flags) {
  std::vector<std::string_view> names(flags.begin(), flags.end());
  for (const std::string_view meant : resembled_options(typed)) {
    if (std::ranges::count(flags, flag_name(meant)) == 0) continue;
    throw InputError("unknown option " + quote(typed) + "; did you mean " + quote(flag_name(meant)) + "?");
  }
  throw InputError(unknown_name_message("option", typed, names));
}

}  // namespace tilecast
