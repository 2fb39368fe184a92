#include "store/selection.hpp"

#include <fmt/format.h>
#include <sqlite3.h>

#include <algorithm>
#include <cstring>

#include "store/record_json.hpp"

namespace tilecast {
namespace {

/// The text of a member's value in canonical JSON, or nothing. `key` is the quoted name with its colon, which cannot
/// occur inside a string, where quotes are escaped. This is several times faster than SQLite's json_extract.
std::string_view member_text(const char* object, const std::string& key) {
  const char* found = object == nullptr ? nullptr : std::strstr(object, key.c_str());
  if (found == nullptr) return {};
  const char* start = found + key.size();
  if (*start != '"') return {start, std::strcspn(start, ",}")};
  const char* closing = std::strchr(start + 1, '"');
  return closing == nullptr ? std::string_view{} : std::string_view(start, closing + 1);
}

}  // namespace

std::string Selection::parameter(Value value) {
  parameters_.push_back(std::move(value));
  return fmt::format("?{}", parameters_.size());
}

template <typename Item>
std::string Selection::parameters(const std::vector<Item>& items) {
  std::string list;
  for (const Item& item : items) list += (list.empty() ? "" : ", ") + parameter(item);
  return list;
}

void Selection::has_options(sqlite3_context* context, int count, sqlite3_value** objects) {
  const auto passes = [&](const WantedOption& option) {
    for (sqlite3_value* object : std::span(objects, count)) {
      const auto text = member_text(reinterpret_cast<const char*>(sqlite3_value_text(object)), option.key);
      if (!text.empty()) return option.values.contains(std::string(text));
    }
    return option.may_be_absent;
  };
  const auto& self = *static_cast<const Selection*>(sqlite3_user_data(context));
  sqlite3_result_int(context, std::ranges::all_of(self.options_, passes) ? 1 : 0);
}

Selection::Selection(SQLite::Database& connection, const Filter& filter) : connection_(connection) {
  if (!filter.runs.empty()) on_runs_ += fmt::format(" AND runs.id IN ({})", fmt::join(filter.runs, ", "));
  if (!filter.tags.empty()) on_runs_ += fmt::format(" AND runs.tag IN ({})", parameters(filter.tags));
  if (!filter.since.empty()) on_runs_ += " AND runs.started_at >= " + parameter(filter.since);
  if (!filter.until.empty()) {
    on_runs_ += fmt::format(" AND substr(runs.started_at, 1, {}) <= {}", filter.until.size(), parameter(filter.until));
  }

  if (!filter.hardware.empty()) {
    on_cases_ += fmt::format(
        " AND (spec_id IN (SELECT id FROM specs WHERE hw COLLATE NOCASE IN ({0}))"
        " OR +run_id IN (SELECT id FROM runs WHERE gpu COLLATE NOCASE IN ({0})))",
        parameters(filter.hardware));
  }
  if (!filter.kernels.empty()) on_cases_ += fmt::format(" AND kernel IN ({})", parameters(filter.kernels));
  if (!filter.impls.empty()) on_cases_ += fmt::format(" AND impl IN ({})", parameters(filter.impls));
  for (const OptionFilter& option : filter.options) {
    WantedOption& wanted = options_.emplace_back(WantedOption{.key = to_json_value(option.name) + ":"});
    for (const Value& value : option.values) wanted.values.insert(to_json_value(value));
    // A case is stored without a timer if it has the device's.
    wanted.may_be_absent = wanted.values.contains(to_json_value(option.name == "timer" ? "device" : "none"));
  }
  if (!options_.empty()) {
    connection.createFunction("has_options", 2, true, this, &has_options);
    on_cases_ += " AND has_options(problem, schedule)";
  }
}

SQLite::Statement Selection::prepare(std::string_view sql) const {
  const std::string in_runs = on_runs_.empty() ? "1" : "run_id IN (SELECT id FROM runs WHERE 1" + on_runs_ + ")";
  SQLite::Statement statement(connection_, fmt::format(fmt::runtime(sql), fmt::arg("runs", "1" + on_runs_),
                                                       fmt::arg("cases", in_runs + on_cases_)));
  for (int index = 1; index <= statement.getBindParameterCount(); ++index) {
    bind_value(statement, index, parameters_[index - 1]);
  }
  return statement;
}

}  // namespace tilecast
