#include "report/explore_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "ops/options/options.hpp"
#include "report/paragraph.hpp"
#include "report/prediction_text.hpp"
#include "report/readable.hpp"
#include "report/text_table.hpp"
#include "report/writer.hpp"

namespace tilecast {
namespace {

bool has(const Result& record, const Option& option) { return !is_blank(record.columns[option.name]); }
std::string signed_pct(double pct) { return fmt::format("{:+.1f}%", std::abs(pct) < 0.05 ? 0.0 : pct); }
double slower_pct(const Result& record, const Result& best) { return 100 * (record.time_us / best.time_us - 1); }

/// Percentages as text of one width, which a table's left-aligned cells then show in line.
Value pct_cell(std::optional<double> pct) { return pct ? Value(fmt::format("{:>7}", signed_pct(*pct))) : Value(); }
Value tenths(double number) { return std::round(10 * number) / 10; }

/// Shows a field of the record in its row, under the field's own name.
void show(Record& row, const Result& record, std::string_view field) { row.set(field, record.columns[field]); }

std::string option_text(const Option& option, const Result& record) {
  const Value& value = record.columns[option.name];
  if (option.access.type != OptionType::flag) return readable(value);
  return number_of(value) != 0 ? "on" : "off";
}

bool is_beside_tile(const Option& option) {
  return option.group == OptionGroup::schedule && !option.name.starts_with("tile") &&
         option.name != field_name(&Result::registers);
}

/// Whether an option has the value that leaves its feature out of play, and so needs no mention.
bool is_plain(const Option& option, const Result& record) {
  const std::string text = option_text(option, record);
  if (option.access.type == OptionType::flag)
    return !has(record, option) ||
           (text == "on") == (option.name == field_name(&Result::swizzle) || option.name == field_name(&Result::tma));
  return text.empty() || (option.name == field_name(&Result::splits) && text == "1") || text == "1x1";
}

/// A row for each record that starts with its schedule, less the options that are plain in all of them.
std::vector<Record> schedule_rows(std::span<const SearchResult> records, std::vector<Record> rows) {
  rows.resize(records.size());
  const bool tiled = std::ranges::any_of(
      records, [](const Result& record) { return !is_blank(record.columns[field_name(&Result::tile_m)]); });
  for (std::size_t at = 0; tiled && at < records.size(); ++at) rows[at].set("tile", tile_text(records[at]));
  for (const Option& option : options()) {
    if (!is_beside_tile(option)) continue;
    if (std::ranges::all_of(records, [&](const Result& record) { return is_plain(option, record); })) continue;
    for (std::size_t at = 0; at < records.size(); ++at) {
      const bool is_switch = option.access.type == OptionType::flag && has(records[at], option);
      rows[at].set(option.name, is_switch ? Value(option_text(option, records[at])) : records[at].columns[option.name]);
    }
  }
  return rows;
}

std::string table_of(std::span<const Record> rows) { return text_table(columns_of(rows), rows); }

constexpr std::string_view launch_number = "launch_number";

bool differ_in(std::span<const SearchResult> picks, std::string_view column) {
  return std::ranges::any_of(picks,
                             [&](const Result& pick) { return pick.columns[column] != picks.front().columns[column]; });
}

bool has_rivals(std::span<const SearchResult> picks) { return differ_in(picks, launch_number); }

/// What the picks have in common. Only those of rival launches differ in their cases.
std::string heading(std::span<const SearchResult> picks) {
  const Result& result = picks.front();
  std::vector<std::string> settings;
  for (const Option& option : options()) {
    const bool asked = option.group != OptionGroup::schedule && option.name != field_name(&Result::clock_mhz);
    if (!asked || option.name == field_name(&Result::kernel) || option.name == field_name(&Result::impl) ||
        !has(result, option) || differ_in(picks, option.name))
      continue;
    settings.push_back(fmt::format("{}={}", option.name, option_text(option, result)));
  }
  if (has_rivals(picks)) settings.push_back("problem=" + readable(result.columns["problem"]));
  if (!result.label.empty() && !differ_in(picks, field_name(&Result::label)))
    settings.push_back("label=" + readable(result.label));
  return fmt::format("{} ({}) on {}\n{}", readable(result.kernel), readable(result.impl), readable(result.hw_product),
                     paragraph("Case", fmt::format("{}", fmt::join(settings, " "))));
}

std::string pick_table(std::span<const SearchResult> picks) {
  const bool has_times = std::ranges::any_of(picks, [](const Result& pick) { return pick.measured_us.has_value(); });
  std::vector<Record> rows(picks.size());
  for (std::size_t at = 0; at < picks.size(); ++at) show(rows[at], picks[at], field_name(&SearchResult::rank));
  for (const std::string_view column : {launch_number, field_name(&Result::label)}) {
    if (!differ_in(picks, column)) continue;
    for (std::size_t at = 0; at < picks.size(); ++at) show(rows[at], picks[at], column);
  }
  rows = schedule_rows(picks, std::move(rows));
  for (std::size_t at = 0; at < picks.size(); ++at) {
    const SearchResult& pick = picks[at];
    Record& row = rows[at];
    show(row, pick, field_name(&SearchResult::time_us));
    row.set("   loss", readable(pct_cell(pick.loss_pct)) + (pick.near_tie ? " ~" : ""));
    if (has_times) show(row, pick, field_name(&SearchResult::measured_us));
    show(row, pick, field_name(&SearchResult::bound));
    if (is_collective(pick)) {
      show(row, pick, field_name(&SearchResult::bus_gb_s));
      continue;
    }
    row.set("per_sm", pick.blocks_per_sm);
    show(row, pick, field_name(&SearchResult::waves));
    row.set("shared_kib", tenths(pick.shared_bytes / 1024.0));
    row.set("dram_mb", tenths((pick.dram_read_bytes + pick.dram_write_bytes) / 1e6));
    row.set("l2_mb", tenths(pick.l2_to_sm_bytes / 1e6));
    if (!pick.error.empty()) show(row, pick, field_name(&SearchResult::error));
  }
  return table_of(rows);
}

/// The part of the time in which the rival loses most, with the figures behind it.
std::string rival_text(const Result& rival, const Result& best, double near_tie_pct) {
  const Parts& ours = best.breakdown;
  const Parts& theirs = rival.breakdown;
  std::size_t worst = 0;
  const auto lost_us = [&](std::size_t part) { return theirs[part].second - ours[part].second; };
  for (std::size_t part = 1; part < ours.size(); ++part) worst = lost_us(part) > lost_us(worst) ? part : worst;

  // A figure is cited only where the rival's is clearly the worse one.
  const auto exceeds = [](const Result& first, const Result& second, double Figures::* field) {
    return first.*field > 1.02 * second.*field;
  };
  const auto lower_share = [&](double Figures::* field, const char* words) {
    if (!exceeds(best, rival, field)) return std::string();
    return fmt::format(": {} {:.0f}% against {:.0f}%", words, 100 * rival.*field, 100 * best.*field);
  };
  const auto more_bytes = [&](double Figures::* field, const char* words) {
    if (!exceeds(rival, best, field)) return std::string();
    return fmt::format(": {} {} against {}", words, readable_bytes(rival.*field), readable_bytes(best.*field));
  };
  const std::string& part = ours[worst].first;
  std::string cause = "on launches";
  if (part == "idle_sms") cause = "with SMs idle" + lower_share(&Figures::wave_efficiency, "its waves are filled to");
  if (part == "matrix")
    cause = "on the matrix unit" + lower_share(&Figures::tile_efficiency, "the useful share of its tiles is");
  if (part == "other_work")
    cause = "on work beside the matrix unit" + more_bytes(&Figures::shared_traffic_bytes, "its shared traffic is");
  if (part == "memory_wait") {
    const std::string from_dram = more_bytes(&Figures::dram_read_bytes, "it reads from DRAM");
    cause = "waiting for memory" +
            (from_dram.empty() ? more_bytes(&Figures::l2_to_sm_bytes, "it reads from L2") : from_dram);
  }
  const std::string text = fmt::format("The best other tile, {}, takes {} µs ({}).", schedule_text(rival),
                                       readable(rival.time_us), signed_pct(slower_pct(rival, best)));
  if (slower_pct(rival, best) <= near_tie_pct) return text + " Neither has a clear advantage.";
  return fmt::format("{} It spends {} µs more {}.", text, readable_number(lost_us(worst)), cause);
}

}  // namespace

std::string schedule_text(const Result& record) {
  std::string text = tile_text(record);
  for (const Option& option : options()) {
    if (is_beside_tile(option) && !is_plain(option, record)) {
      text += fmt::format("{}{}={}", text.empty() ? "" : " ", option.name, option_text(option, record));
    }
  }
  return text;
}

std::string short_list_text(const ShortListReport& report) {
  const SearchResult& best = report.picks.front();
  std::string text = heading(report.picks);
  const std::string simulated =
      best.engine == "sim" && !is_collective(best)
          ? fmt::format(", and the {} again by the simulator", counted(report.finalists, "leader"))
          : "";
  text += paragraph("Search", fmt::format("{} ranked by the closed form{}",
                                          counted(best.legal_schedules, "legal schedule"), simulated));
  std::string_view label = "Rejected";
  for (const auto& [reason, schedules] : best.rejected) {
    text += paragraph(std::exchange(label, ""), whole(schedules) + " " + reason);
  }
  text += '\n' + pick_table(report.picks);
  if (std::ranges::any_of(report.picks, [](const SearchResult& pick) { return pick.near_tie; })) {
    text += fmt::format("~ within {:g}% of the first: too close to call without measuring\n", report.near_tie_pct);
  }
  const std::string rate = best.bus_gb_s           ? readable(best.bus_gb_s) + " GB/s on the bus"
                           : is_memory_bound(best) ? readable(best.dram_gb_s) + " GB/s through DRAM"
                                                   : readable(best.tflops) + " TFLOP/s";
  text += '\n' + paragraph("First pick", fmt::format("{} in {} µs; 80% range {} to {} µs", rate, readable(best.time_us),
                                                     readable(best.time_low_us), readable(best.time_high_us)));
  if (report.rival) text += paragraph("Why", rival_text(*report.rival, best, report.near_tie_pct));
  if (report.usual) {
    const Value& launch = report.usual->columns[launch_number];
    const std::string who = is_blank(launch) ? readable(best.impl) + " left to itself"
                                             : fmt::format("launch {} as given", readable(launch));
    text +=
        paragraph("Untuned", fmt::format("{} takes {} µs ({}) with {}", who, readable(report.usual->time_us),
                                         signed_pct(slower_pct(*report.usual, best)), schedule_text(*report.usual)));
  }
  return text;
}

std::string variants_text(std::span<const SearchResult> records) {
  const SearchResult& base = records.front();
  if (!base.error.empty()) return heading(records.first(1)) + paragraph("Error", readable(base.error));
  const bool resources = !records.back().resource.empty();
  std::vector<Record> rows;
  for (const SearchResult& record : records) {
    Record& row = rows.emplace_back();
    row.set(resources ? "10% better" : "variant",
            &record == &base ? Value("(as it is)") : Value(resources ? record.resource : record.variant));
    show(row, record, field_name(&SearchResult::time_us));
    row.set("   gain", pct_cell(record.gain_pct));
    row.set("untuned_us", field_value(record.untuned_time_us));
    const bool moves = !record.bound.empty() && record.bound != record.base_bound;
    row.set(field_name(&Result::bound), (moves ? readable(record.base_bound) + " -> " : "") + readable(record.bound));
    if (!is_collective(base)) show(row, record, field_name(&SearchResult::waves));
  }
  rows = schedule_rows(records, std::move(rows));
  for (std::size_t at = 0; at < rows.size(); ++at) {
    if (!records[at].error.empty()) show(rows[at], records[at], field_name(&SearchResult::error));
  }
  return heading(records.first(1)) + '\n' + table_of(rows) +
         "Each row has the best schedule for its GPU. untuned_us is the time of the first row's schedule there.\n";
}

std::string cover_text(std::span<const SearchResult> members, double within_pct) {
  std::vector<Record> rows = schedule_rows(members, {});
  Count shapes = 0;
  for (std::size_t at = 0; at < rows.size(); ++at) {
    shapes += members[at].shapes;
    show(rows[at], members[at], field_name(&SearchResult::shapes));
    rows[at].set("mean_loss", pct_cell(members[at].mean_loss_pct));
    rows[at].set("worst_loss", pct_cell(members[at].worst_loss_pct));
  }
  const Result& first = members.front();
  return fmt::format("{} {} {} of {} ({}, {}) on {} within {:g}% of the best, by the closed form:\n{}", members.size(),
                     members.size() == 1 ? "schedule keeps" : "schedules keep", counted(shapes, "shape"),
                     readable(first.kernel), readable(first.impl), readable(first.dtype), readable(first.hw),
                     within_pct, table_of(rows));
}

std::string first_pick_text(std::span<const SearchResult> picks) {
  const auto measured = [](const SearchResult& pick) { return pick.measured_us.has_value(); };
  if (!measured(picks.front())) return "The first pick could not be measured.";
  const SearchResult& fastest = *std::ranges::min_element(
      picks, {}, [&](const SearchResult& pick) { return pick.measured_us.value_or(HUGE_VAL); });
  const std::string among = fmt::format("of {} measured", std::ranges::count_if(picks, measured));
  const std::string took = fmt::format("The first pick took {} µs", readable(picks.front().measured_us));
  if (&fastest == picks.data()) return fmt::format("{} and lost nothing: it is the fastest {}.", took, among);
  return fmt::format("{} and lost {:.1f}% against the fastest {}: rank {}, {}, with {} µs.", took,
                     picks.front().measured_loss_pct.value_or(0), among, readable(fastest.rank), schedule_text(fastest),
                     readable(fastest.measured_us));
}

}  // namespace tilecast
