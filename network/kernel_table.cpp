#include "network/kernel_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <utility>

#include "analysis/map_in_order.hpp"
#include "analysis/parallel.hpp"
#include "analysis/predict.hpp"
#include "analysis/table/case_table.hpp"
#include "base/errors.hpp"
#include "base/input/number.hpp"
#include "base/input/text.hpp"
#include "ops/gemm/problem.hpp"
#include "ops/user_launches.hpp"
#include "ops/user_plans.hpp"

namespace tilecast {
namespace {

bool names_gpu(const std::string& column) { return column == "hw" || column == "mig"; }
bool is_count(const std::string& column) { return lower_case(column) == "count"; }

Count count_of(const TableRow& row) {
  const auto field = std::ranges::find_if(row.extras.fields(), is_count, &Field::name);
  const std::string text = field == row.extras.fields().end() ? "" : cell_text(field->value);
  try {
    const Count count = trim(text).empty() ? 1 : parse_count(text);
    if (count < 0 || count > max_dimension)
      throw InputError(fmt::format("it takes 0 to {}, and not {}", max_dimension, count));
    return count;
  } catch (const InputError& error) {
    throw InputError(fmt::format("count: {}", error.what()));
  }
}

/// A stored row has its place, its label and its count, and then its options.
constexpr std::size_t leading_fields = 3;

Record stored_row(const TableRow& row) {
  Record stored;
  stored.set("where", row.where);
  stored.set("label", cell_text(row.extras["label"]));
  stored.set("count", count_of(row));
  for (const auto& [name, text] : row.cells) stored.set(name, text);
  return stored;
}

struct TimedRow {
  std::string label;
  Count count = 0;
  Problem problem;
  Outcome outcome;
  double sustained_us = 0;
};

/// The rows are timed on several threads, and many may name one file.
struct SharedLaunches {
  std::mutex lock;
  UserLaunches files;
};

/// A row keeps its own conditions, but for a sustained load.
TimedRow timed_row(const Record& stored, std::span<const Cell> fallbacks, Load load, const Hardware& hardware,
                   SharedLaunches& launches) try {
  std::vector<Cell> cells;
  for (const auto& [name, value] : std::span(stored.fields()).subspan(leading_fields))
    cells.push_back({name, std::get<std::string>(value)});
  Case request = make_case(cells, fallbacks);
  UserPlans().open(request.problem, cells);
  if (request.problem.kernel == launch_kernel) {
    const std::scoped_lock held(launches.lock);
    launches.files.open(request.problem, cells);
  }
  if (load == Load::sustained) request.conditions.load = load;
  TimedRow row{cell_text(stored["label"]), std::get<Count>(stored["count"]), request.problem,
               predict(request, hardware)};
  if (row.label.empty()) row.label = name(request.problem.kernel);
  const bool at_rest = std::exchange(request.conditions.load, Load::sustained) == Load::burst;
  const Outcome sustained = at_rest ? predict(request, hardware) : row.outcome;
  if (const auto* prediction = std::get_if<Prediction>(&sustained)) row.sustained_us = prediction->time_us;
  return row;
} catch (const InputError& error) {
  throw InputError(fmt::format("{}: {}", cell_text(stored["where"]), error.what()));
}

/// The first row that the GPU cannot run is the whole table's refusal.
void add_to_sum(const TimedRow& row, const Hardware& hardware, Sizing& sum) {
  auto* time = std::get_if<StepTime>(&sum.time);
  if (time == nullptr || row.count == 0) return;
  if (const auto* refusal = std::get_if<Refusal>(&row.outcome)) {
    sum.time = Refusal{refusal->kind, fmt::format("{}: {}", row.label, refusal->reason)};
    sum.kernels = {};
    return;
  }
  const auto& prediction = std::get<Prediction>(row.outcome);
  const Job job = row.problem;
  const TimeKind kind = kind_of(job);
  const auto calls = static_cast<double>(row.count);
  time->add(prediction, calls);
  time->add_warnings(row.label, prediction, hardware);
  time->by_kind.at(static_cast<std::size_t>(kind)) += calls * prediction.time_us;
  time->dram_bytes += calls * (prediction.traffic.dram_read + prediction.traffic.dram_write);
  sum.kernels.add({row.label, "forward", kind, kernel_of(job), shape_of(job), prediction.impl, prediction.bound,
                   row.count, calls * prediction.time_us});
  sum.dtypes.insert(row.problem.dtype());
  sum.sustained_us += calls * row.sustained_us;
  if (kind <= TimeKind::attention) sum.flops += calls * prediction.flops;
  sum.held.activations = std::max(sum.held.activations, std::ceil(prediction.peak_memory_bytes));
  const Exchange exchange = kind == TimeKind::communication ? Exchange::collectives : Exchange::none;
  sum.held.runtime = std::max(sum.held.runtime, runtime_bytes(sum.step, hardware, exchange));
}

}  // namespace

KernelTable read_kernel_table(const std::string& path, std::span<const Cell> options,
                              std::vector<std::string>& warnings) {
  CaseTable table(path, ops::gemm, options);
  const auto counts = std::ranges::find_if(table.columns(), is_count, &Column::name);
  if (std::ranges::count_if(table.columns(), is_count, &Column::name) > 1)
    throw InputError(table.name() + ": column 'count' appears twice; keep one");
  if (counts == table.columns().end())
    warnings.push_back(fmt::format("{} has no count column, so each row counts once", table.name()));
  if (std::ranges::any_of(table.columns(), names_gpu, &Column::name))
    warnings.push_back(
        fmt::format("{}: hw and mig columns are passed over; --hw and --mig name a network's GPU", table.name()));
  auto rows = std::make_shared<RecordSpool>();
  while (auto row = table.next()) {
    if (!row->error.empty()) throw InputError(fmt::format("{}: {}", row->where, row->error));
    std::erase_if(row->cells, [](const Cell& cell) { return names_gpu(cell.name); });
    try {
      if (counts != table.columns().end()) row->extras.set(counts->name, table.plain_count(*row, counts->name));
      rows->add(stored_row(*row));
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", row->where, error.what()));
    }
  }
  std::ranges::move(table.take_warnings(), std::back_inserter(warnings));
  return {std::move(rows)};
}

Sizing size_table(const KernelTable& table, std::span<const Cell> options, const NetworkQuestion& question,
                  const Hardware& hardware, int threads) {
  std::vector<Cell> fallbacks(options.begin(), options.end());
  std::erase_if(fallbacks, [](const Cell& cell) { return find_option(cell.name) == nullptr; });
  Sizing sum{.step = question.step};
  RecordSpool::Reader rows(*table.rows);
  SharedLaunches launches;
  map_in_order(
      threads, [&] { return rows.next(); },
      [&](const Record& row) { return timed_row(row, fallbacks, question.conditions.load, hardware, launches); },
      [&](const TimedRow& row) { add_to_sum(row, hardware, sum); });
  if (std::holds_alternative<StepTime>(sum.time) && sum.kernels.empty())
    throw InputError("the table has no kernel to run");
  sum.fits = sum.held.total() <= capacity_bytes(sum.step, hardware);
  return sum;
}

}  // namespace tilecast
