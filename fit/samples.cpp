#include "fit/samples.hpp"

#include <algorithm>
#include <array>
#include <boost/crc.hpp>
#include <filesystem>

#include "analysis/case_source.hpp"
#include "analysis/table/case_table.hpp"
#include "base/errors.hpp"
#include "ops/implementations.hpp"
#include "ops/rowwise/problem.hpp"

namespace tilecast {
namespace {

constexpr double shortest_clocked_us = 30;  // in a shorter kernel, a profiler's own start and stop blur the clock

constexpr double shortest_stamped_us = 300;  // the same for the runners' stamps on both sides of a call

/// The checksum is over the cells that say what is computed, empty ones too, with a space between them.
bool is_held_out(const TableRow& row, const std::vector<Column>& columns) {
  constexpr std::array<std::string_view, 6> schedule{"tile_m", "tile_n", "tile_k", "stages", "warps", "group_m"};
  std::string problem;
  for (const Column& column : columns) {
    const bool is_input = column.kind == Column::Kind::option || column.kind == Column::Kind::other;
    if (!is_input || std::ranges::count(schedule, column.name) > 0) continue;
    const auto cell = std::ranges::find(row.cells, column.name, &Cell::name);
    problem.append(cell != row.cells.end() ? cell->text : cell_text(row.extras[column.name])).append(1, ' ');
  }
  if (!problem.empty()) problem.pop_back();
  boost::crc_32_type checksum;
  checksum.process_bytes(problem.data(), problem.size());
  return checksum.checksum() % 4 == 0;
}

std::optional<double> number(const Record& record, std::string_view name) {
  const std::string text = cell_text(record[name]);
  return text.empty() ? std::nullopt : std::optional(std::stod(text));
}

Sample sample_of(TableRow row, const std::vector<Column>& columns) {
  const bool held_out = is_held_out(row, columns);
  std::erase_if(row.cells, [](const Cell& cell) { return cell.name == "hw"; });
  Sample sample{.request = make_case(row.cells),
                .time_us = number(row.extras, "measured_us"),
                .dram_read_bytes = number(row.extras, "measured_dram_read_bytes"),
                .registers = number(row.extras, "seen_registers"),
                .held_out = held_out};
  const auto tile_m = number(row.extras, "seen_tile_m");
  const auto tile_n = number(row.extras, "seen_tile_n");
  const auto splits = number(row.extras, "seen_splits");
  if (tile_m && tile_n && splits) {
    sample.pick = {
        .tile_m = static_cast<int>(*tile_m), .tile_n = static_cast<int>(*tile_n), .splits = static_cast<int>(*splits)};
  }
  const auto cycles = number(row.extras, "seen_sm_cycles");
  const auto profiled_us = number(row.extras, "seen_us");
  if (cycles && profiled_us > shortest_clocked_us) sample.clock_mhz = *cycles / *profiled_us;
  if (!cycles && sample.time_us > shortest_stamped_us && sample.request.conditions.load == Load::burst)
    sample.clock_mhz = number(row.extras, "seen_sm_mhz");
  return sample;
}

}  // namespace

std::string implementation_label(const Case& request, const Hardware& hardware) {
  const bool rowwise = request.problem.get_if<RowwiseProblem>() != nullptr;
  return std::string(rowwise ? "rowwise" : name(request.problem.kernel))
      .append(1, ' ')
      .append(implementation_name(request, hardware));
}

std::vector<Sample> read_samples(const std::string& path) {
  std::vector<Sample> samples;
  CaseTable table(path);
  while (auto row = table.next()) {
    if (!row->error.empty()) throw InputError(row->where + ": " + row->error);
    try {
      samples.push_back(sample_of(std::move(*row), table.columns()));
    } catch (const InputError&) {
      continue;
    }
  }
  for (Sample& sample : samples) {
    sample.table = std::filesystem::path(path).stem().string();
    sample.held_out = sample.held_out || sample.table.starts_with("held_out");
  }
  return samples;
}

std::vector<Sample> read_launch_samples(const std::string& path) {
  std::vector<Sample> samples;
  CaseSource launches({.options = {{"kernel", std::string(name(launch_kernel))}, {"launch", path}}});
  while (auto launch = launches.next()) {
    if (!launch->error.empty()) throw InputError(launch->where + ": " + launch->error);
    samples.push_back({.request = std::move(launch->request), .time_us = number(launch->extras, "measured_us")});
  }
  return samples;
}

}  // namespace tilecast
