// The latency and the rate of single instructions on one SM.
#include "kernels/microbench/benchmarks.hpp"
#include "kernels/microbench/device/micro_mechanisms.cuh"
#include "kernels/microbench/grid.hpp"

namespace tilecast {
namespace {

/// The cycles that a warp takes for one step, with `warps` of them on the SM.
double step_cycles(Testbed& testbed, const std::string& kernel_name, int warps, unsigned steps) {
  const DeviceKernel kernel = testbed.gpu.kernel(instruction_program(), kernel_name);
  const LaunchShape shape{1, warps * warp_threads};
  return TalliedRun(testbed, shape, {.cache = Cache::warm},
                    [&](Tally* tallies) { kernel.launch(shape, steps, tallies); })
      .step_cycles(0, warps);
}

struct Multiplication {
  int width = 0;
  std::string source;  ///< of A
  std::string waits;   ///< for each instruction, for each batch, or for the previous batch
  unsigned groups = 1;
  Bystander bystander = Bystander::none;
};

Points::value_type measure(Testbed& testbed, const DeviceBuffer& random, const Multiplication& asked) {
  constexpr std::array bystander_names{"none", "fma", "exp", "shared_vector", "shared_store"};
  constexpr unsigned steps = 400;
  const int warps = 4 * static_cast<int>(asked.groups);
  const bool has_bystander = asked.bystander != Bystander::none;
  const LaunchShape shape{1, (warps + (has_bystander ? 4 : 0)) * warp_threads, wgmma_operand_bytes};
  const DeviceKernel kernel =
      testbed.gpu.kernel(wgmma_program(), asked.source + "_" + std::to_string(asked.width) + "_" + asked.waits);
  const auto run = [&](unsigned bystander_cycles) {
    return TalliedRun(testbed, shape, {.cache = Cache::warm}, [&](Tally* tallies) {
      kernel.launch(shape, random.data(), asked.groups, steps, asked.bystander, Pace{.cycles = bystander_cycles},
                    tallies);
    });
  };
  // Each side is timed in a run that the other outlasts.
  const unsigned quickest_cycles = steps * wgmma_batch * asked.groups * asked.width / 2;
  Points::value_type point{
      {"width", asked.width},
      {"source", asked.source},
      {"waits", asked.waits},
      {"groups", asked.groups},
      {"bystander", bystander_names.at(static_cast<std::size_t>(asked.bystander))},
      {"cycles", rounded(run(4 * quickest_cycles).step_cycles(0, warps) / (asked.waits == "each" ? 1 : wgmma_batch))}};
  if (has_bystander)
    point["bystander_cycles"] = rounded(run(quickest_cycles / 2).step_cycles(warps, 4) / bystander_instructions);
  return point;
}

}  // namespace

Points measure_instructions(Testbed& testbed) {
  Points points;
  const auto add = [&](const std::string& name, int chains, int warps) {
    const double cycles = step_cycles(testbed, name + (chains == 1 ? "_chain" : "_chains"), warps, 32);
    points.push_back({{"instruction", name},
                      {"chains", chains},
                      {"warps", warps},
                      {"cycles", rounded(cycles / instructions_per_step)}});
  };
  for (const char* name :
       {"fma", "half_fma", "double_fma", "integer_mad", "permute", "add_max", "pack", "to_integer", "exp", "shuffle",
        "shared_word", "shared_vector", "ldmatrix", "shared_store", "shared_atomic", "mma"}) {
    add(name, 1, 1);
    for (const int warps : {1, 4, 8, most_instruction_warps}) add(name, independent_chains, warps);
  }
  for (const char* name : {"barrier", "mbarrier"}) {
    for (const int warps : {1, 2, 4, 8, most_instruction_warps}) add(name, 1, warps);
  }
  return points;
}

Points measure_overlap(Testbed& testbed) {
  struct Mix {
    std::string main;
    int sides = 0;
    std::string side;
  };
  const std::vector<Mix> mixes{{"mma", 2, "fma"},
                               {"mma", 4, "fma"},
                               {"mma", 8, "fma"},
                               {"mma", 16, "fma"},
                               {"mma", 2, "permute"},
                               {"mma", 4, "permute"},
                               {"mma", 1, "exp"},
                               {"mma", 1, "ldmatrix"},
                               {"exp", 4, "fma"},
                               {"exp", 8, "fma"},
                               {"exp", 1, "pack"},
                               {"permute", 1, "fma"},
                               {"shared_vector", 16, "fma"},
                               {"shuffle", 1, "shared_word"}};
  Points points;
  for (const auto& [main, sides, side] : mixes) {
    for (const int warps : {4, 8, most_instruction_warps}) {
      const std::string kernel_name = std::string(main).append("_" + std::to_string(sides) + "_").append(side);
      points.push_back({{"instruction", main},
                        {"side", side},
                        {"sides", sides},
                        {"warps", warps},
                        {"cycles", rounded(step_cycles(testbed, kernel_name, warps, 256) / mixes_per_step)}});
    }
  }
  return points;
}

Points measure_wgmma(Testbed& testbed) {
  Points points = Points::array();
  if (testbed.gpu.compute_capability() != 90) return points;
  const DeviceBuffer random = random_buffer(testbed.gpu, wgmma_operand_bytes);
  for (const char* source : {"shared", "registers"}) {
    for (const int width : {8, 32, 64, 128, 256}) {
      for (const char* waits : {"each", "batch", "previous"}) {
        for (const unsigned groups : {1, 2, 3})
          points.push_back(measure(testbed, random, {width, source, waits, groups}));
      }
      if (width < 128) continue;
      using enum Bystander;
      for (const Bystander bystander : {fma, exp, shared_load, shared_store})
        points.push_back(measure(testbed, random, {width, source, "previous", 2, bystander}));
    }
  }
  return points;
}

}  // namespace tilecast
