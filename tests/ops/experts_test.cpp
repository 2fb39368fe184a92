// The two kernels that set DeepSeek's and Mixtral's layers apart: grouped GEMMs and latent attention.
#include <fmt/core.h>

#include <cmath>

#include "analysis/explore/explore.hpp"
#include "ops/grouped_gemm/routing.hpp"
#include "tests/support/answers.hpp"
#include "tests/support/catch.hpp"

namespace tilecast {
namespace {

TEST_CASE("the experts touched and their padded tiles are the means over all routings") {
  // Three tokens that each take one of two experts: one has all three in 2 of the 8 routings, and else they split 2:1.
  const GroupedGemmProblem three{.experts = 2, .top_k = 1, .tokens = 3};
  CHECK(experts_touched(three) == Approx((2 * 1 + 6 * 2) / 8.0));
  CHECK(padded_row_tiles(three, 1) == Approx(3));
  CHECK(padded_row_tiles(three, 2) == Approx(2));
  CHECK(padded_row_tiles(three, 16) == Approx(experts_touched(three)));
  CHECK(padded_row_tiles({.experts = 4, .top_k = 4, .tokens = 100}, 64) == 8);

  // The sum and the formula for many tokens meet where the counts scatter by one tile.
  for (const Count tokens : {21'800, 21'900})
    CHECK(padded_row_tiles({.experts = 8, .top_k = 2, .tokens = tokens}, 64) == Approx((2 * tokens + 8 * 31.5) / 64));
}

// vllm-project/vllm#24700: one Mixtral 8x7B layer on one of two H100s. Its times include routing and the activation.
TEST_CASE("an expert layer's time follows the distinct experts touched, and levels off once all are") {
  const auto engine = GENERATE("sim", "model");
  constexpr double other_kernels_us = 20;  // at most: sorting, the activation and the sum are a few short launches
  constexpr double expert_bytes = 3.0 * 4096 * 7168 * 2;
  for (const auto& [batch, reported_us] : {std::pair{1, 144}, {2, 229}, {4, 351}, {8, 435}, {16, 471}, {32, 487}}) {
    CAPTURE(engine, batch);
    const auto part = [&, tokens = batch](const char* shape) {
      return answer(fmt::format("--kernel grouped_gemm --engine {} --tokens {} {}", engine, tokens, shape));
    };
    const Prediction up = part("--n 14336 --k 4096");
    const Prediction down = part("--n 4096 --k 7168");
    const double touched = 8 * (1 - std::pow(0.75, batch));
    CHECK(up.traffic.dram_read + down.traffic.dram_read == Approx(touched * expert_bytes).epsilon(0.01));
    CHECK(up.time_us + down.time_us > 0.95 * (reported_us - other_kernels_us));
    CHECK(up.time_us + down.time_us < 1.05 * reported_us);
    CHECK(up.bound == "dram");
  }
}

TEST_CASE("a grouped GEMM counts its routed rows, and pays for their padding") {
  const std::string layer = "--kernel grouped_gemm --experts 64 --top-k 4 --n 2048 --k 2048 --tile 128x128x64";
  const Prediction few = answer(layer + " --tokens 512");
  CHECK(few.flops == Count{2} * 512 * 4 * 2048 * 2048);
  CHECK(few.tiles == Count{64} * 16);
  CHECK(few.tile_efficiency == Approx(0.25));
  CHECK(answer(layer + " --tokens 65536").tile_efficiency == Approx(4096 / (4096 + 63.5)).epsilon(0.002));
  CHECK_THROWS_WITH(outcome_of("--kernel grouped_gemm --experts 2 --top-k 3"), mentions("at most experts"));
}

TEST_CASE("one expert that takes every token is a plain GEMM") {
  const std::string shape = " --n 4096 --k 4096 --tile 128x128x64 --stages 3 --warps 4";
  const Prediction grouped = answer("--kernel grouped_gemm --experts 1 --top-k 1 --tokens 2048" + shape);
  const Prediction plain = answer("--impl triton --m 2048" + shape);
  CHECK(grouped.tiles == plain.tiles);
  const Bytes row_indices = 4.0 * 128 * grouped.tiles;
  CHECK(grouped.traffic.l2_to_sm - plain.traffic.l2_to_sm == Approx(row_indices).epsilon(0.1));
  CHECK(grouped.time_us == Approx(plain.time_us).epsilon(0.1));  // each kernel has constants of its own
}

TEST_CASE("a search finds short tiles for few tokens, and tall ones for many") {
  const auto best_tile_m = [](const std::string& tokens) {
    const Question question = Question::of("--kernel grouped_gemm --engine model --tokens " + tokens);
    return explore(question.request(), question.hardware(), {.top = 1}).picks.at(0).prediction.schedule.tile_m;
  };
  CHECK(best_tile_m("4") <= 64);
  CHECK(best_tile_m("8192") >= 128);
}

TEST_CASE("narrower values take fewer operations and bytes") {
  const auto impl = GENERATE("cudnn", "fa3", "triton");
  const std::string shape = fmt::format("--kernel flash_attn --impl {} --batch 1 --heads 16 --head-dim 192", impl);
  const Prediction narrow = answer(shape + " --value-dim 128");
  CHECK(narrow.flops == Count{2} * 16 * 4096 * 4096 * (192 + 128));
  CHECK(narrow.peak_memory_bytes - narrow.workspace_bytes == 2.0 * 16 * 4096 * 2 * (192 + 128));
  CHECK(narrow.time_us < answer(shape).time_us);
  CHECK(narrow.time_us > answer(fmt::format("--kernel flash_attn --impl {} --batch 1 --heads 16", impl)).time_us);
  CHECK(answer(shape + " --value-dim 192").time_us == answer(shape).time_us);
}

TEST_CASE("a latent cache is read once, as keys and as values") {
  const auto gpu = GENERATE("h100", "a100", "b200");
  const std::string decode = fmt::format(
      "--kernel flash_attn --hw {} --batch 64 --heads 16 --kv-heads 1 --seq-q 1 --head-dim 576 --value-dim 512", gpu);
  const Prediction latent = answer(decode);
  constexpr double cache_bytes = 2.0 * 64 * 4096 * 576;
  CHECK(latent.flops == Count{2} * 64 * 16 * 4096 * (576 + 512));
  CHECK(latent.traffic.dram_read == Approx(cache_bytes).epsilon(0.05));
  CHECK(answer(decode + " --latent off").traffic.dram_read > 1.8 * cache_bytes);
}

TEST_CASE("experts in a block-scaled type run on CUTLASS, as its plain GEMM would") {
  const std::string sizes = " --hw b200 --dtype nvfp4 --n 4096 --k 4096";
  const Prediction few = answer("--kernel grouped_gemm --experts 128 --top-k 8 --tokens 1" + sizes);
  CHECK(few.impl == "cutlass");
  CHECK(few.unchecked);
  CHECK(few.traffic.dram_read == Approx(8 * 4096 * 4096 * (0.5 + 1.0 / 16)).epsilon(0.01));
  const double many_us = answer("--kernel grouped_gemm --experts 8 --top-k 2 --tokens 16384" + sizes).time_us;
  CHECK(many_us == Approx(answer("--impl cutlass --batch 8 --m 4096" + sizes).time_us).epsilon(0.3));
}

TEST_CASE("a few heads on a latent cache wait for memory, and many for the tensor cores") {
  const std::string decode = "--kernel flash_attn --batch 132 --kv-heads 1 --head-dim 576 --value-dim 512";
  const Prediction few = answer(decode + " --heads 16 --seq-q 1");
  const Prediction many = answer(decode + " --heads 128 --seq-q 2");
  CHECK(few.traffic.dram_read / few.time_us / 1e3 > 0.6 * 3352);
  CHECK(many.flops / many.time_us / 1e6 > 0.4 * 989);
  CHECK(many.traffic.dram_read < 1.2 * few.traffic.dram_read);
  CHECK(few.unchecked);
}

TEST_CASE("an implementation that cannot take other values says so") {
  const std::string prefill = "--kernel flash_attn --head-dim 128 --value-dim 64";
  for (const char* impl : {"fa2", "mma", "unfused"})
    CHECK_THAT(reason(fmt::format("{} --impl {}", prefill, impl)), mentions("--value-dim"));
  CHECK_THAT(reason(prefill + " --impl cudnn --latent on"), mentions("--latent off"));
  CHECK_THAT(reason(prefill + " --impl cudnn --hw a100"), mentions("Hopper"));
  CHECK(answer(prefill + " --hw a100").impl == "triton");
  CHECK_THROWS_WITH(outcome_of("--kernel flash_attn --value-dim 256 --latent on"), mentions("at most head-dim"));
}

}  // namespace
}  // namespace tilecast
