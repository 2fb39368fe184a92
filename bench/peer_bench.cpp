// Times `predict` beside nvMatmulHeuristics on the same GEMMs, and the simulator beside the kernels that it simulates.
// Usage: peer_bench [PATH/libnvMatmulHeuristics.so.0]. Without the library it gives our own figures.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "analysis/case_source.hpp"
#include "analysis/predict.hpp"
#include "bench/nv_matmul_heuristics.hpp"
#include "bench/timing.hpp"
#include "tests/support/scratch.hpp"

namespace tilecast {
namespace {

using Peer = NvMatmulHeuristics;

constexpr int rounds = 9;
constexpr std::size_t table_repeats = 20;
constexpr std::array<std::string_view, 4> layouts{"nn", "nt", "tn", "tt"};

constexpr auto long_kernels = std::to_array<std::string_view>({
    "--m 8192 --n 8192 --k 8192",
    "--m 8192 --n 8192 --k 8192 --impl triton",
    "--m 4096 --n 50257 --k 768",
    "--m 32768 --n 32768 --k 320",
    "--kernel flash_attn --seq 8192 --batch 1 --impl fa2",
    "--kernel flash_attn --causal on --seq 16384 --batch 1 --impl fa2",
    "--kernel flash_attn --causal on --seq 16384 --batch 1 --impl cudnn",
    "--kernel flash_attn --causal on --seq 16384 --batch 1 --impl triton",
    "--kernel flash_attn --causal on --seq 8192 --batch 2 --impl fa3",
    "--kernel flash_attn --causal on --seq 512 --batch 256 --impl cudnn",
    "--kernel flash_attn --causal on --seq 8192 --batch 16 --window 512 --impl fa2",
    "--kernel flash_attn --causal on --kv-heads 8 --q-lens 2x8192+500x1 --kv-lens 2x8192+500x3000 --impl fa3",
    "--kernel flash_attn_bwd --causal on --seq 4096 --batch 2",
    "--kernel layernorm --rows 65536 --cols 16384",
});

struct Shape {
  Case request;
  Case with_tile;  ///< of our own pick
  Peer::Problem problem;
  std::string row;
};

Prediction predicted(const Case& request, const Hardware& hardware) {
  return std::get<Prediction>(predict(request, hardware));
}

/// The recorded 16-bit GEMMs whose rows are aligned to 16 bytes.
std::vector<Shape> recorded_shapes(const Hardware& hardware) {
  CaseSource source(
      {.options = {{"engine", "model"}}, .table = TILECAST_SOURCE_DIR "/validate/recorded/h100/gemm.csv"});
  std::vector<Shape> shapes;
  while (const auto sourced = source.next()) {
    const Case& request = sourced->request;
    const Record options = case_record(request);
    const auto size = [&](std::string_view name) { return static_cast<std::uint32_t>(std::get<Count>(options[name])); };
    const auto& layout = std::get<std::string>(options["layout"]);
    const Peer::Problem problem{size("m"), size("n"), size("k"), size("batch"),
                                static_cast<std::uint8_t>(std::ranges::find(layouts, layout) - layouts.begin())};
    if (facts(request.problem.dtype()).bits != 16 || (problem.m | problem.n | problem.k) % 8 != 0) continue;
    Shape& shape = shapes.emplace_back(Shape{request, request, problem});
    shape.row = fmt::format("{},{},{},{},{},{}\n", problem.m, problem.n, problem.k, problem.batch, layout,
                            name(request.problem.dtype()));
    const Schedule used = predicted(request, hardware).schedule;
    shape.with_tile.schedule = {.tile_m = used.tile_m,
                                .tile_n = used.tile_n,
                                .tile_k = used.tile_k,
                                .cluster = used.cluster,
                                .splits = used.splits};
  }
  return shapes;
}

struct Contender {
  std::string name;
  std::function<double()> time_us;  ///< for each shape, in one round
  double best_us = HUGE_VAL;
};

Contender calls(std::string name, std::size_t shapes, std::function<void(std::size_t)> call) {
  return {std::move(name), [shapes, call = std::move(call)] {
            const double start = cpu_us();
            for (std::size_t shape = 0; shape < shapes; ++shape) call(shape);
            return (cpu_us() - start) / shapes;
          }};
}

/// A whole process, on all its threads, with its start spread over the rows.
Contender table_rows(const std::vector<Shape>& shapes, std::string_view format) {
  std::ofstream table("shapes.csv");
  table << "m,n,k,batch,layout,dtype\n";
  const std::size_t rows = table_repeats * shapes.size();
  for (std::size_t row = 0; row < rows; ++row) table << shapes[row % shapes.size()].row;
  const std::string command = fmt::format("predict --cases shapes.csv --engine model --format {}", format);
  return {fmt::format("tilecast: a row of --cases, as {}", format),
          [=] { return cpu_us(run_process(command)) / rows; }};
}

/// It gives a time only for a kernel, so a prediction is a pick and an estimate.
Contender peer_picks(std::string_view setting, const Peer& peer, const std::vector<Shape>& shapes, Peer::Target target,
                     Peer::Flags flags) {
  return calls(fmt::format("peer: pick and time, {}", setting), shapes.size(), [&, target, flags](std::size_t at) {
    peer.seconds(shapes[at].problem, peer.pick(shapes[at].problem, target, flags), target);
  });
}

void add_peer(Peer& peer, const std::vector<Shape>& shapes, std::vector<Contender>& all) {
  for (const Peer::Target target : {Peer::generic, Peer::triton, Peer::cutlass3}) peer.load_discovery(target);
  all.push_back(peer_picks("generic", peer, shapes, Peer::generic, Peer::no_flags));
  all.push_back(peer_picks("CUTLASS 3", peer, shapes, Peer::cutlass3, Peer::no_flags));
  all.push_back(peer_picks("CUTLASS 3, refined", peer, shapes, Peer::cutlass3, Peer::refined));
  all.push_back(peer_picks("CUTLASS 3, autotuned", peer, shapes, Peer::cutlass3, Peer::autotuned));
  all.push_back(peer_picks("Triton", peer, shapes, Peer::triton, Peer::no_flags));
  std::vector<Peer::Kernel> kernels;
  kernels.reserve(shapes.size());
  for (const Shape& shape : shapes) kernels.push_back(peer.pick(shape.problem, Peer::cutlass3, Peer::no_flags));
  all.push_back(calls("peer: time of a given kernel, CUTLASS 3", shapes.size(),
                      [&, kernels](std::size_t at) { peer.seconds(shapes[at].problem, kernels[at], Peer::cutlass3); }));
}

/// The contenders take turns, so that a busy spell hits all alike.
void compare_calls(const char* library) {
  const Hardware hardware = shipped_spec("h100").hardware;
  const std::vector<Shape> shapes = recorded_shapes(hardware);
  std::optional<Peer> peer;
  if (library != nullptr) peer.emplace(library);
  const Scratch folder;
  std::filesystem::current_path(folder.folder());

  std::vector<Contender> all{
      calls("tilecast: pick and time", shapes.size(), [&](std::size_t at) { predicted(shapes[at].request, hardware); }),
      calls("tilecast: time of a given tile", shapes.size(),
            [&](std::size_t at) { predicted(shapes[at].with_tile, hardware); }),
      table_rows(shapes, "csv"), table_rows(shapes, "json")};
  const std::size_t ours = all.size();
  if (peer) add_peer(*peer, shapes, all);
  for (int round = 0; round < rounds; ++round) {
    for (Contender& each : all) each.best_us = std::min(each.best_us, each.time_us());
  }

  double fastest_us = HUGE_VAL;
  double autotuned_us = HUGE_VAL;
  for (const Contender& each : all) {
    if (each.name.starts_with("peer: pick")) fastest_us = std::min(fastest_us, each.best_us);
    if (each.name.ends_with("autotuned")) autotuned_us = each.best_us;
  }
  fmt::print("{} GEMMs on an H100\n{:>8} {:>10} {:>12}\n", shapes.size(), "cpu_us", peer ? "x_fastest" : "",
             peer ? "x_autotuned" : "");
  for (std::size_t at = 0; at < all.size(); ++at) {
    const auto lead = [&](double peer_us) {
      return peer && at < ours ? fmt::format("{:.1f}", peer_us / all[at].best_us) : "";
    };
    fmt::print("{:8.1f} {:>10} {:>12}  {}\n", all[at].best_us, lead(fastest_us), lead(autotuned_us), all[at].name);
  }
}

bool compare_simulator() {
  fmt::print("\nThe simulator\n{:>8} {:>10} {:>12}\n", "cpu_us", "kernel_us", "share");
  bool all_faster = true;
  for (const std::string_view options : long_kernels) {
    const AskedCase asked = case_of(options);
    double kernel_us = 0;
    const Contender call =
        calls({}, 1, [&](std::size_t) { kernel_us = predicted(asked.request, asked.hardware).time_us; });
    double best_us = HUGE_VAL;
    for (int round = 0; round < rounds; ++round) best_us = std::min(best_us, call.time_us());
    fmt::print("{:8.0f} {:10.0f} {:12.2f}  {}\n", best_us, kernel_us, best_us / kernel_us, options);
    all_faster = all_faster && best_us < kernel_us;
  }
  return all_faster;
}

}  // namespace
}  // namespace tilecast

int main(int argc, char** argv) {
  try {
    tilecast::compare_calls(argc > 1 ? argv[1] : nullptr);
    return tilecast::compare_simulator() ? 0 : 1;
  } catch (const std::exception& error) {
    fmt::print(stderr, "peer_bench: {}\n", error.what());
    return 2;
  }
}
