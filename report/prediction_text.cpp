#include "report/prediction_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "ops/options/options.hpp"
#include "ops/options/shorthands.hpp"
#include "report/readable.hpp"
#include "report/text_table.hpp"

namespace tilecast {
namespace {

constexpr int bar_width = 30;

std::string label(std::string_view name) { return fmt::format("{:<12}", name); }
std::string line(std::string_view name, std::string_view text) { return fmt::format("{}{}\n", label(name), text); }
std::string percent(double fraction) { return fmt::format("{:g}%", in_percent(fraction)); }

/// The options that say what was asked, as against how it is done. `clock_mhz` is shown with the results.
bool describes_case(const Option& option) {
  return !option.is_shorthand() && option.group != OptionGroup::schedule &&
         option.name != field_name(&Result::clock_mhz);
}

std::string setting(const Option& option, const Value& value) {
  const bool is_switch = option.access.type == OptionType::flag && std::holds_alternative<Count>(value);
  return fmt::format("{}={}", option.name, !is_switch ? readable(value) : number_of(value) != 0 ? "on" : "off");
}

std::string case_lines(const Result& result, std::span<const std::string> given) {
  std::vector<std::string> problem;
  std::vector<std::string> conditions;
  bool any_assumed = false;
  for (const Option& option : options()) {
    const Value& value = result.columns[option.name];
    if (!describes_case(option) || is_blank(value) || option.name == field_name(&Result::kernel) ||
        option.name == field_name(&Result::impl))
      continue;
    const bool assumed = std::ranges::none_of(
        given, [&](const std::string& name) { return name == option.name || stands_for(name, option.name); });
    any_assumed = any_assumed || assumed;
    (option.group == OptionGroup::conditions ? conditions : problem)
        .push_back(setting(option, value) + (assumed ? "*" : ""));
  }
  if (any_assumed) conditions.emplace_back("  (* assumed)");
  return wrapped(label("Problem"), problem) + wrapped(label("Conditions"), conditions);
}

std::string schedule_lines(const Result& result) {
  std::vector<std::string> choices;
  if (const std::string tile = tile_text(result); !tile.empty()) choices.push_back("tile=" + tile);
  for (const Option& option : options()) {
    const bool shown_elsewhere = option.name.starts_with("tile") || option.name == field_name(&Result::registers);
    if (option.group != OptionGroup::schedule || shown_elsewhere || is_blank(result.columns[option.name])) continue;
    choices.push_back(setting(option, result.columns[option.name]));
  }
  return (choices.empty() ? "" : wrapped(label("Schedule"), choices)) +
         line("Block",
              fmt::format("{} threads, {} registers each, {} B shared; {} per SM (limit: {})", whole(result.threads),
                          whole(result.registers.value_or(0)), whole(result.shared_bytes), whole(result.blocks_per_sm),
                          readable(result.occupancy_limit))) +
         line("Waves", fmt::format("{} in {} on {}; waves {} full, tiles {} useful", counted(result.tiles, "tile"),
                                   counted(result.waves, "wave"), counted(result.usable_sms, "SM"),
                                   percent(result.wave_efficiency), percent(result.tile_efficiency)));
}

std::string traffic_lines(const Result& result) {
  return line("Traffic", fmt::format("DRAM      {} read, {} written", readable_bytes(result.dram_read_bytes),
                                     readable_bytes(result.dram_write_bytes))) +
         line("", fmt::format("L2 to SM  {}, {} hits", readable_bytes(result.l2_to_sm_bytes),
                              percent(result.l2_hit_rate))) +
         line("", fmt::format("shared    {}", readable_bytes(result.shared_traffic_bytes)));
}

std::string memory_lines(const Result& result) {
  std::string text = readable_bytes(result.peak_memory_bytes) + " at its peak";
  if (result.workspace_bytes > 0)
    text += fmt::format(", of which {} is workspace", readable_bytes(result.workspace_bytes));
  const double recomputed = result.recomputed_flops;
  if (recomputed == 0) return line("Memory", text);
  return line("Memory", text) + line("", fmt::format("recomputing in place of storing takes {} more operations",
                                                     percent(recomputed / result.flops)));
}

/// Each part in whole `unit`s, rounded so that the parts add up to the rounded total.
std::vector<double> rounded_parts(const Parts& parts, double total, double unit) {
  std::vector<double> units;
  for (const auto& part : parts) units.push_back(std::floor(part.second / unit));
  std::vector<std::size_t> by_loss(parts.size());
  std::iota(by_loss.begin(), by_loss.end(), 0);
  std::ranges::stable_sort(by_loss, {}, [&](std::size_t i) { return units[i] - (parts[i].second / unit); });
  const double missing = std::round(total / unit) - std::reduce(units.begin(), units.end());
  for (std::size_t i = 0; i < by_loss.size() && static_cast<double>(i) < missing; ++i) ++units[by_loss[i]];
  return units;
}

std::string breakdown_lines(const Result& result, int decimals) {
  const Parts& parts = result.breakdown;
  const double total = result.time_us;
  const double unit = std::pow(10, -decimals);
  const std::vector<double> times = rounded_parts(parts, total, unit);
  const std::vector<double> percents = rounded_parts(parts, total, total / 100);
  std::size_t name_width = 0;
  for (const auto& part : parts) name_width = std::max(name_width, part.first.size());
  const std::size_t time_width = fmt::formatted_size("{:.{}f}", total, decimals);

  std::string text;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (times[i] == 0) continue;
    const std::string bar(std::lround(std::clamp(percents[i], 0.0, 100.0) / 100 * bar_width), '#');
    text += line(text.empty() ? "Breakdown" : "",
                 fmt::format("{:<{}}  {:>{}.{}f} µs  {:>3.0f}%{}{}", parts[i].first, name_width, times[i] * unit,
                             time_width, decimals, percents[i], bar.empty() ? "" : "  ", bar));
  }
  return text;
}

/// A collective has links where other kernels have blocks.
std::string link_lines(const Result& result, const std::string& roofline, int decimals) {
  const double algorithm_gb_s = result.bytes.value_or(0) / result.time_us / 1e3;
  return line("Rate",
              fmt::format("{} GB/s of the buffer, {} GB/s on the bus; the links' peak would take {} µs",
                          readable_number(algorithm_gb_s), readable_number(result.bus_gb_s.value_or(0)), roofline)) +
         line("Limit", readable(result.bound)) +
         line("Schedule",
              fmt::format("algorithm={} protocol={}", readable(result.algorithm), readable(result.protocol))) +
         breakdown_lines(result, decimals);
}

std::string evidence_lines(const Result& result) {
  std::string spec = line("Spec", evidence_text(result));
  if (!result.unchecked) return spec;
  return spec + line("Evidence", "unchecked: no measurements of this kind of case bear the model out; go by the range");
}

/// Rows of a kernel that lacks the column do not count, nor do the blanks of rows with no answer.
bool varies(std::span<const Result> results, std::string_view column) {
  const Value* first = nullptr;
  return std::ranges::any_of(results, [&](const Result& result) {
    if (std::ranges::count(result.columns.fields(), column, &Field::name) == 0) return false;
    if (is_blank(result.columns[column]) && !result.error.empty()) return false;
    if (first == nullptr) first = &result.columns[column];
    return readable(*first) != readable(result.columns[column]);
  });
}

/// As with stored scores or an expanded image. Other implementations are then worth comparing by memory too.
bool is_mostly_workspace(const Result& result) { return result.workspace_bytes > result.peak_memory_bytes / 2; }

/// The main figures of these results.
std::vector<std::string_view> figure_columns(std::span<const Result> results) {
  const auto any = [&](auto holds) { return std::ranges::any_of(results, holds); };
  const bool on_sms = any([](const Result& result) { return !is_collective(result); });
  std::vector columns{field_name(&Result::time_us)};
  if (on_sms)
    columns.push_back(std::ranges::all_of(results, is_memory_bound) ? field_name(&Result::dram_gb_s)
                                                                    : field_name(&Result::tflops));
  if (any([](const Result& result) { return result.bus_gb_s.has_value(); }))
    columns.push_back(field_name(&Result::bus_gb_s));
  columns.push_back(field_name(&Result::bound));
  if (on_sms) columns.insert(columns.end(), {field_name(&Result::waves), field_name(&Result::wave_efficiency)});
  if (varies(results, field_name(&Result::impl)) && any(is_mostly_workspace)) {
    columns.insert(columns.end(), {field_name(&Result::dram_read_bytes), field_name(&Result::dram_write_bytes),
                                   field_name(&Result::peak_memory_bytes)});
    if (varies(results, field_name(&Result::recomputed_flops)))
      columns.push_back(field_name(&Result::recomputed_flops));
  }
  if (any([](const Result& result) { return result.unchecked; })) columns.push_back(field_name(&Result::unchecked));
  if (varies(results, field_name(&Result::fuse)))
    columns.insert(columns.end(), {field_name(&Result::launches), field_name(&Result::dram_read_bytes),
                                   field_name(&Result::dram_write_bytes)});
  return columns;
}

}  // namespace

std::string evidence_text(const Provenance& spec) {
  const std::string& evidence = spec.hw_evidence;
  if (evidence == "measured") return "checked against kernels measured on this product";
  if (evidence == "public_data") return "checked against measurements that others have published";
  return "datasheet only: not checked against measured kernels";
}

void add_gpu_line(std::string& text, const std::string& hw, const Provenance& spec) {
  if (spec.hw_product.empty()) return;
  const std::string gpu = fmt::format("{}: {} ({})\n", printable(hw), printable(spec.hw_product), evidence_text(spec));
  if (text.find(gpu) == std::string::npos) text += gpu;
}

// These two go by the columns, which a malformed case has as they were typed.

bool is_collective(const Result& result) { return !is_blank(result.columns[field_name(&Result::gpus)]); }

std::string tile_text(const Result& result) {
  std::string tile;
  for (const auto side : {field_name(&Result::tile_m), field_name(&Result::tile_n), field_name(&Result::tile_k)}) {
    if (const std::string length = readable(result.columns[side]); !length.empty())
      tile.append(tile.empty() ? "" : "x").append(length);
  }
  return tile;
}

bool is_memory_bound(const Result& result) {
  const std::string& kernel = result.kernel;
  if (kernel == "plan" || kernel == "launch") return result.bound == "dram";
  return kernel == "elementwise" || kernel == "softmax" || kernel == "transpose" || kernel.ends_with("norm");
}

std::string prediction_text(const Result& result, std::span<const std::string> given) {
  const double time_us = result.time_us;
  const int decimals = time_us < 10 ? 3 : time_us < 100 ? 2 : time_us < 10'000 ? 1 : 0;
  const auto time = [&](double us) {
    const double unit = std::pow(10, -decimals);  // rounds halves as the breakdown does
    return fmt::format("{:.{}f}", std::round(us / unit) * unit, decimals);
  };
  std::string text =
      fmt::format("{} ({}) on {}\n", readable(result.kernel), readable(result.impl), readable(result.hw_product));
  text += case_lines(result, given) + '\n';
  text += line("Time", fmt::format("{} µs in {}; 80% range {} to {} µs", time(result.time_us),
                                   counted(result.launches, "launch", "es"), time(result.time_low_us),
                                   time(result.time_high_us)));
  if (is_collective(result))
    return text + link_lines(result, time(result.roofline_us), decimals) + evidence_lines(result);
  const std::string rate =
      is_memory_bound(result) ? whole(result.dram_gb_s) + " GB/s through DRAM" : readable(result.tflops) + " TFLOP/s";
  text += line("Rate", fmt::format("{}; the datasheet roofline would take {} µs", rate, time(result.roofline_us)));
  text += line("Limit", fmt::format("{}, at {} MHz", readable(result.bound), readable(result.clock_mhz)));
  text += schedule_lines(result) + traffic_lines(result) + memory_lines(result) + breakdown_lines(result, decimals);
  return text + evidence_lines(result);
}

std::string predictions_text(std::vector<Result> results, std::span<const std::string> extras) {
  for (Result& result : results) result.columns.set("tile", tile_text(result));
  const auto filled = [&](std::string_view column) {
    return std::ranges::find_if(results, [&](const Result& result) { return !is_blank(result.columns[column]); });
  };

  std::vector<std::string> columns;
  std::vector<std::string> shared;
  if (varies(results, field_name(&Result::hw))) columns.emplace_back(field_name(&Result::hw));
  for (const Option& option : options()) {
    const auto result = filled(option.name);
    if (result == results.end() || option.name.starts_with("tile_") || option.name == field_name(&Result::registers))
      continue;
    if (std::ranges::count(extras, option.name) > 0) continue;
    if (option.name == "tile" || varies(results, option.name)) {
      columns.emplace_back(option.name);
    } else {
      shared.push_back(setting(option, result->columns[option.name]));
    }
  }
  for (const std::string_view column : figure_columns(results)) columns.emplace_back(column);
  columns.insert(columns.end(), extras.begin(), extras.end());
  if (filled(field_name(&Result::error)) != results.end()) columns.emplace_back(field_name(&Result::error));

  std::string text;
  std::vector<Record> rows;
  for (Result& result : results) {
    add_gpu_line(text, result.hw, result);
    rows.push_back(std::move(result.columns));
  }
  return text + wrapped("Common to all: ", shared) + '\n' + text_table(columns, rows);
}

}  // namespace tilecast
