#include "report/prediction_text.hpp"

#include "ops/options/records.hpp"
#include "tests/support/catch.hpp"

using namespace tilecast;

namespace {

/// Made-up figures, so that refitting the model leaves these reports alone.
Prediction fixed_prediction() {
  return {.impl = "cublas",
          .schedule =
              {.tile_m = 128, .tile_n = 256, .tile_k = 64, .stages = 4, .cluster = Cluster{2, 1}, .persistent = true},
          .time_us = 200,
          .time_low_us = 190.04,
          .time_high_us = 212.46,
          .roofline_us = 138.9,
          .flops = 137'438'953'472,
          .bound = "tensor",
          .clock_mhz = 1612.3,
          .launches = 1,
          .tiles = 512,
          .blocks = 132,
          .blocks_per_sm = 1,
          .occupancy_limit = "shared",
          .usable_sms = 132,
          .waves = 4,
          .wave_efficiency = 0.9697,
          .tile_efficiency = 1,
          .threads = 384,
          .shared_bytes = 196'608,
          .registers = 168,
          .traffic = {.dram_read = 67'108'864, .dram_write = 2e7, .l2_to_sm = 1.2e9, .shared = 5e9},
          .l2_hit_rate = 0.944,
          .peak_memory_bytes = 100'663'296,
          // Rounded one by one, these would add up to 199.9.
          .breakdown = {{"launch", 2.54}, {"tensor", 180.03}, {"dram", 0}, {"epilogue", 17.43}}};
}

Result text_result(const std::vector<Cell>& cells, const Outcome& outcome) {
  const Hardware gpu{.name = "gpu", .product = "A GPU", .evidence = Evidence::measured};
  return Result(result_record(make_case(cells), gpu, outcome));
}

}  // namespace

TEST_CASE("one answer fits a screen, marks what was assumed, and has a breakdown that adds up") {
  const std::vector<std::string> given{"m", "cache"};
  CHECK(prediction_text(text_result({}, fixed_prediction()), given) == R"(gemm (cublas) on A GPU
Problem     dtype=bf16* out_dtype=bf16* batch=1* m=4096 n=4096* k=4096* layout=nt*
            weight_dtype=bf16* sparsity=none* epilogue=none*
Conditions  cache=cold timer=device* load=burst* fuse=on* engine=sim*   (* assumed)

Time        200.0 µs in 1 launch; 80% range 190.0 to 212.5 µs
Rate        687.2 TFLOP/s; the datasheet roofline would take 138.9 µs
Limit       tensor, at 1612 MHz
Schedule    tile=128x256x64 stages=4 cluster=2x1 persistent=on
Block       384 threads, 168 registers each, 196,608 B shared; 1 per SM (limit: shared)
Waves       512 tiles in 4 waves on 132 SMs; waves 97% full, tiles 100% useful
Traffic     DRAM      67.11 MB read, 20 MB written
            L2 to SM  1.2 GB, 94.4% hits
            shared    5 GB
Memory      100.7 MB at its peak
Breakdown   launch      2.6 µs    1%
            tensor    180.0 µs   90%  ###########################
            epilogue   17.4 µs    9%  ###
Spec        checked against kernels measured on this product
)");
}

TEST_CASE("several answers show what they share once, and what differs in columns") {
  std::vector<Result> results{text_result({{"m", "64"}}, fixed_prediction()),
                              text_result({{"m", "8k"}}, Refusal{.reason = "no room"})};
  results[0].columns.set("label", "first");
  CHECK(predictions_text(results, std::vector<std::string>{"label"}) ==
        R"(gpu: A GPU (checked against kernels measured on this product)
Common to all: kernel=gemm impl=cublas dtype=bf16 out_dtype=bf16 batch=1 n=4096 k=4096 layout=nt
               weight_dtype=bf16 sparsity=none epilogue=none stages=4 cluster=2x1 persistent=on
               cache=cold timer=device load=burst fuse=on engine=sim clock_mhz=1612

   m  tile        time_us  tflops  bound   waves  wave_efficiency  label  error
  64  128x256x64      200   687.2  tensor      4           0.9697  first
8192                                                                      no room
)");
}

TEST_CASE("a choice that only some answers make is not called common to all") {
  Prediction unclustered = fixed_prediction();
  unclustered.schedule.cluster.reset();
  const std::vector<Result> results{text_result({}, unclustered), text_result({}, fixed_prediction())};
  CHECK_THAT(predictions_text(results, {}), !mentions("cluster=") && mentions("2x1"));
}
