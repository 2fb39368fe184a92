#include "fit/samples.hpp"

#include <algorithm>
#include <array>
#include <boost/crc.hpp>
#include <cmath>
#include <filesystem>

#include "analysis/table/case_table.hpp"
#include "base/errors.hpp"

namespace tilecast {
namespace {

constexpr double shortest_clocked_us = 30;  // in a shorter kernel, a profiler's own start and stop blur the clock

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
                .dram_write_bytes = number(row.extras, "measured_dram_write_bytes"),
                .registers = number(row.extras, "seen_registers"),
                .held_out = held_out};
  const auto cycles = number(row.extras, "seen_sm_cycles");
  const auto profiled_us = number(row.extras, "seen_us");
  if (cycles && profiled_us > shortest_clocked_us) sample.clock_mhz = *cycles / *profiled_us;
  return sample;
}

}  // namespace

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
  const bool whole_table_held_out = std::filesystem::path(path).filename().string().starts_with("held_out");
  for (Sample& sample : samples) {
    sample.weight = 1 / std::sqrt(samples.size());
    sample.held_out = sample.held_out || whole_table_held_out;
  }
  return samples;
}

}  // namespace tilecast
