#include "cli/validation_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "report/readable.hpp"
#include "validate/peers.hpp"
#include "validate/stored_case.hpp"
#include "validate/summary.hpp"

namespace tilecast {
namespace {

constexpr std::size_t cases_listed_in_full = 24;
constexpr std::size_t worst_in_each_family = 2;
constexpr std::size_t failures_listed = 10;

void add_table(std::ostream& out, Format format, const std::string& title, std::span<const Record> rows) {
  if (rows.empty()) return;
  out << '\n' << title << (format == Format::markdown ? "\n\n" : "\n");
  write_records(format, out, rows);
}

Record accuracy_record(const FamilyAccuracy& family, const std::string& field = "") {
  Record record;
  record.set("family", family.family);
  if (!field.empty()) record.set("field", field);
  append_accuracy(record, family.accuracy);
  return record;
}

void add_times(std::ostream& out, Format format, std::span<const StoredCase> cases) {
  const bool few = cases.size() <= cases_listed_in_full;
  std::vector<Record> families;
  std::vector<Record> listed;
  for (const FamilyAccuracy& family : time_accuracy(cases)) {
    families.push_back(accuracy_record(family));
    const std::size_t count = few ? 0 : std::min(worst_in_each_family, family.comparisons.size());
    for (const Comparison& each : std::span(family.comparisons).first(count)) listed.push_back(brief_record(*each.row));
  }
  for (const StoredCase& row : cases.first(few ? cases.size() : 0)) {
    if (number_in(*row.measurement, "measured_us")) listed.push_back(brief_record(row));
  }
  add_table(out, format, "Error of the predicted time", families);
  add_table(out, format, few ? "Cases" : "Worst cases", listed);
}

void add_traffic(std::ostream& out, Format format, std::span<const StoredCase> cases) {
  std::vector<Record> rows;
  for (const std::string field : {"dram_read_bytes", "l2_to_sm_bytes"}) {
    for (const FamilyAccuracy& family : traffic_accuracy(cases, field)) rows.push_back(accuracy_record(family, field));
  }
  add_table(out, format, "Error of the predicted traffic", rows);
}

/// The cases whose prediction, or whose measurement, has an error.
void add_failures(std::ostream& out, Format format, std::span<const StoredCase> cases, std::string_view title,
                  std::optional<Record> StoredCase::* part) {
  std::vector<const StoredCase*> failed;
  for (const StoredCase& row : cases) {
    if (has_failed(*(row.*part)) && (part == &StoredCase::measurement || !has_failed(*row.measurement)))
      failed.push_back(&row);
  }
  std::ranges::stable_partition(failed, [](const StoredCase* row) { return is_wrong(*row); });
  std::vector<Record> rows;
  for (const StoredCase* row : std::span(failed).first(std::min(failures_listed, failed.size()))) {
    Record& record = rows.emplace_back();
    record.set("family", row->family);
    record.set("case", describe(*row));
    record.set("error", (*(row->*part))["error"]);
  }
  const std::string shown = failed.size() > rows.size() ? fmt::format(", of which the first {}", rows.size()) : "";
  add_table(out, format, fmt::format("{}: {}{}", title, failed.size(), shown), rows);
}

}  // namespace

Record brief_record(const StoredCase& row) {
  const Record whole = output_record(row);
  Record record;
  record.set("family", row.family);
  for (const std::string_view name : {"measured_us", "time_us", "error_pct"}) record.set(name, whole[name]);
  record.set("case", describe(row));
  return record;
}

std::string validation_text(std::span<const StoredCase> cases, const Run& run, Format format) {
  std::ostringstream out;
  // The product's name says what --set changed, which the short name does not.
  const std::string product = readable(cases.front().prediction.value_or(Record{})["hw_product"]);
  out << fmt::format("{} {} on {}, against the spec {}{}\n", counted(std::ssize(cases), "case"),
                     run.command == "replay" ? "recorded" : "measured", printable(run.gpu), printable(cases.front().hw),
                     product.empty() ? "" : " (" + product + ")");
  add_times(out, format, cases);
  add_traffic(out, format, cases);
  add_table(out, format, "Speed beside the fastest peer", peer_table(cases));
  add_failures(out, format, cases, "Failed", &StoredCase::measurement);
  add_failures(out, format, cases, "Measured, but not predicted", &StoredCase::prediction);
  if (const auto again = repeatability(cases)) {
    out << fmt::format("\nAgainst the table's own {} times: median difference {:.2f}%, mean {:.2f}%, bias {:+.2f}%\n",
                       again->cases, again->median_pct, again->mean_pct, again->bias_pct);
  }
  return out.str();
}

}  // namespace tilecast
