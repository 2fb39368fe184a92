// Times predictions on one core, in CPU time: both engines on everyday cases, the hardest shapes known, a whole
// `tilecast predict` process, and long tables. Usage: predict_bench [TEXT], for the rows whose options contain TEXT.

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <limits>
#include <stdexcept>
#include <string>
#include <vector>

#include "analysis/predict.hpp"
#include "bench/timing.hpp"
#include "tests/support/scratch.hpp"

namespace tilecast {
namespace {

struct Row {
  double budget_us;
  std::string_view options;
};

constexpr std::array calls{
    Row{5, "--engine model --impl triton --tile 128x256x64 --stages 3 --warps 8"},
    Row{5, "--engine model --impl triton --tile 128x256x64 --stages 3 --warps 8 --hw a100"},
    Row{5, "--engine model --tile 128x256x64 --splits 1"},
    Row{5, "--engine model --kernel flash_attn --impl cudnn"},
    Row{5, "--engine model --kernel flash_attn --impl fa2 --causal on"},
    Row{5, "--engine model --kernel flash_attn --impl triton --causal on --tile 128x64 --stages 3 --warps 8"},
    Row{20, "--engine model"},
    Row{20, "--engine model --hw a100"},
    Row{20, "--engine model --m 16 --n 4096 --k 14336"},
    Row{20, "--engine model --m 1000 --n 1000 --k 8000"},
    Row{1'000, "--m 8192 --n 8192 --k 8192"},
    Row{1'000, "--m 8192 --n 8192 --k 8192 --hw a100"},
    Row{1'000, "--m 8192 --n 8192 --k 8192 --impl triton"},
    Row{3'000, "--kernel flash_attn --causal on --seq 16384 --batch 1 --impl fa2"},
    Row{10'000, "--kernel flash_attn --causal on --seq 16384 --batch 4 --impl fa2"},
    Row{3'000, "--kernel flash_attn --causal on --seq 16384 --batch 1 --impl cudnn"},
    Row{10'000, "--kernel flash_attn --causal on --seq 16384 --batch 4 --impl cudnn"},
    Row{3'000, "--kernel flash_attn --causal on --seq 16384 --batch 1 --impl triton"},
    Row{10'000, "--kernel flash_attn --causal on --seq 16384 --batch 4 --impl triton"},
    Row{3'000, "--kernel flash_attn --causal on --seq 16384 --batch 1 --hw a100"},
    Row{10'000, "--kernel flash_attn --causal on --seq 16384 --batch 4 --hw a100"},
};

constexpr std::array processes{
    Row{30'000, "--kernel gemm"},
    Row{30'000, "--kernel flash_attn --hw h100.json"},
    Row{30'000, "--kernel flash_attn --causal on --seq 16384"},
    Row{200'000, "--m 1048576 --n 1048576 --k 1048576"},
    Row{200'000, "--m 4096 --n 4096 --k 2147483648 --impl triton --tile 16x16x16 --warps 1"},
    Row{200'000, "--kernel flash_attn --causal --seq 4194304 --batch 1"},
    Row{200'000, "--kernel flash_attn --causal --seq 1048576 --batch 1 --heads 8 --window 32768 --impl fa2"},
    Row{200'000,
        "--kernel flash_attn --causal --seq 16384 --heads 1 --head-dim 16 --impl triton --tile 16x16 --warps 1"},
    Row{200'000, "--kernel flash_attn --causal --seq 1048576 --head-dim 16 --impl triton --tile 64x16 --stages 200"},
    Row{200'000, "--kernel flash_attn --causal --seq 65536 --set sm.count=4096"},
};

/// A command on a table, and another that first fills its database.
struct TableRun {
  std::string_view command;
  std::string_view filler{};
};

constexpr std::string_view save_table = "predict --cases table.csv --engine model --format csv --save --db table.db";
constexpr std::array table_runs{
    TableRun{"predict --cases table.csv --format csv"},
    TableRun{"predict --cases table.csv --engine model --format json"},
    TableRun{"predict --cases table.csv --engine model --format text"},
    TableRun{"predict --cases table.csv --engine model --format csv --save --db table.db --report table.html"},
    TableRun{"validate --replay table.csv --engine model --db table.db"},
    TableRun{"validate --replay table.csv --engine model --db table.db --format csv --report table.html"},
    TableRun{"query --compare 1 1 --db table.db --format csv", save_table},
};
constexpr int short_table_rows = 10'000;
constexpr int long_table_rows = 100'000;
constexpr double table_time_ratio = 12;

constexpr double memory_budget_mb = 200;
constexpr int batches = 11;
constexpr double batch_us = 10'000;

/// The best of the batches. CPU time still grows when something else uses the core's other thread or its caches.
double time_call_us(std::string_view options) {
  const auto asked = case_of(options);
  const auto mean_us = [&](int repeats) {
    const double start = cpu_us();
    for (int repeat = 0; repeat < repeats; ++repeat) {
      if (!std::holds_alternative<Prediction>(predict(asked.request, asked.hardware)))
        throw std::runtime_error("it is refused");
    }
    return (cpu_us() - start) / repeats;
  };
  mean_us(1);
  const int repeats = 1 + static_cast<int>(batch_us / mean_us(3));
  std::vector<double> times(batches);
  std::ranges::generate(times, [&] { return mean_us(repeats); });
  return std::ranges::min(times);
}

bool report(const Row& row, double time_us, double memory_mb = 0) {
  const bool holds = time_us <= row.budget_us && memory_mb <= memory_budget_mb;
  fmt::print("{:11.1f} {:9.0f} {:>6} {:4} {}\n", time_us, row.budget_us,
             memory_mb > 0 ? fmt::format("{:.0f}", memory_mb) : "", holds ? "" : "OVER", row.options);
  return holds;
}

double memory_mb(const rusage& used) { return used.ru_maxrss * 1024 / 1e6; }

bool report_process(const Row& row, std::string_view options) {
  std::vector<double> times;
  double most_mb = 0;
  for (int run = 0; run < 5; ++run) {
    const rusage used = run_process(fmt::format("predict {}", options));
    times.push_back(cpu_us(used));
    most_mb = std::max(most_mb, memory_mb(used));
  }
  return report(row, std::ranges::min(times), most_mb);
}

/// A whole process on 10,000 sequences of 32 to 8,000 keys. Every so many are new, and the others decode one token.
bool report_ragged(std::string_view impl, int between_new) {
  constexpr int sequences = 10'000;
  std::string queries;
  std::string keys;
  for (int sequence = 1; sequence <= sequences; ++sequence) {
    const int length = 32 + sequence * 2477 % 7969;
    queries += fmt::format("{}{}", sequence > 1 ? "+" : "", sequence % between_new == 0 ? length : 1);
    keys += fmt::format("{}{}", sequence > 1 ? "+" : "", length);
  }
  const std::string options = fmt::format("--kernel flash_attn --causal on --kv-heads 8 --impl {}", impl);
  const std::string shown = fmt::format("{}: {} ragged sequences, {} new", options, sequences, sequences / between_new);
  return report_process({50'000, shown}, fmt::format("{} --q-lens {} --kv-lens {}", options, queries, keys));
}

/// No two rows are the same GEMM, and every stretch of them has the same spread of sizes.
void write_table(int rows) {
  std::ofstream file("table.csv");
  file << "label,m,n,k,dtype,hw,measured_us\n";
  for (int row = 0; row < rows; ++row) {
    file << fmt::format("layer {},{},{},{},{},{},{}\n", row, 1 + row * 37 % 4099, 64 * (1 + row % 127),
                        64 * (1 + row % 61), row % 2 == 0 ? "bf16" : "fp16", row % 3 == 0 ? "a100" : "h100",
                        5 + row % 97);
  }
}

/// Ten times the rows may cost about ten times the time, and no more memory than the text of the rows.
bool report_table(const TableRun& table) {
  const auto cost = [&](int rows) {
    const Scratch folder;
    std::filesystem::current_path(folder.folder());
    write_table(rows);
    if (!table.filler.empty()) run_process(table.filler);
    return std::pair(run_process(table.command), std::filesystem::file_size("table.csv") / 1e6);
  };
  // Ten short runs last as long as the long one, and stand on both sides of it, so that a busy spell hits both alike.
  constexpr int short_runs = long_table_rows / short_table_rows;
  rusage few{};
  double short_us = 0;
  const auto run_half = [&] {
    for (int run = 0; run < short_runs / 2; ++run) {
      few = cost(short_table_rows).first;
      short_us += cpu_us(few) / short_runs;
    }
  };
  run_half();
  const auto [many, text_mb] = cost(long_table_rows);
  run_half();
  const double ratio = cpu_us(many) / short_us;
  const bool holds = ratio <= table_time_ratio && memory_mb(many) <= memory_mb(few) + text_mb;
  fmt::print("{:11.0f} {:9.1f} {:6.1f} to {:.1f} {:4} {}\n", cpu_us(many), ratio, memory_mb(few), memory_mb(many),
             holds ? "" : "OVER", table.command);
  return holds;
}

bool run(std::string_view wanted) {
  const auto is_wanted = [&](const Row& row) { return row.options.find(wanted) != std::string_view::npos; };
  bool all_hold = true;
  fmt::print("{:>11} {:>9} {:>6}      one call of the library\n", "cpu_us", "budget_us", "");
  for (const Row& row : calls) {
    if (is_wanted(row)) all_hold &= report(row, time_call_us(row.options));
  }
  fmt::print("{:>11} {:>9} {:>6}      one process\n", "cpu_us", "budget_us", "rss_mb");
  for (const Row& row : processes) {
    if (is_wanted(row)) all_hold &= report_process(row, row.options);
  }
  if (is_wanted({.options = "ragged"})) {
    for (const std::string_view impl : {"fa2", "fa3", "cudnn"}) {
      for (const int between_new : {std::numeric_limits<int>::max(), 10, 1})
        all_hold &= report_ragged(impl, between_new);
    }
  }
  fmt::print("{:>11} {:>9} {:>6}      {} rows against {}\n", "cpu_us", "times", "rss_mb", long_table_rows,
             short_table_rows);
  for (const TableRun& table : table_runs) {
    if (is_wanted({.options = table.command})) all_hold &= report_table(table);
  }
  return all_hold;
}

}  // namespace
}  // namespace tilecast

int main(int argc, char** argv) {
  try {
    return tilecast::run(argc > 1 ? argv[1] : "") ? 0 : 1;
  } catch (const std::exception& error) {
    fmt::print(stderr, "the next row has no answer: {}\n", error.what());
    return 2;
  }
}
