// Attention as engines serve it: ragged batches, windows, soft caps, sinks and latent decoding.
#include <algorithm>
#include <numeric>

#include "base/errors.hpp"
#include "ops/attention/lowering.hpp"
#include "ops/attention/ragged.hpp"
#include "tests/support/answers.hpp"
#include "tests/support/catch.hpp"

namespace tilecast {
namespace {

const std::string served = "--kernel flash_attn --hw h100 --causal on ";
const std::string latent_decoding = served + "--kv-heads 1 --head-dim 576 --value-dim 512 --page-size 64 ";

PricedPlan served_plan(const std::string& options) { return Planned::of(Question::of(served + options)).value().plan; }

/// Of the main launch's tiles, in the order of dispatch.
std::vector<Count> served_steps(const std::string& options) {
  const TileGrid grid = served_plan(options).main().grid;
  std::vector<Count> steps(grid.tiles());
  for (Count tile = 0; tile < grid.tiles(); ++tile) steps[tile] = grid.steps_of(grid.position(tile)).count;
  return steps;
}

UnrolledMasks served_masks(const std::string& options) {
  const Planned planned = Planned::of(Question::of("--kernel flash_attn --impl fa2 " + options)).value();
  const auto& problem = planned.request.problem.as<AttentionProblem>();
  return fa2_kernel({problem, planned.request.schedule, planned.hardware, FittedConstants::shipped()}).unrolled.value();
}

TEST_CASE("lengths are read as runs, and written so that they read back") {
  CHECK(parse_lengths("447+1+1+3983") == Lengths{{1, 447}, {2, 1}, {1, 3983}});
  CHECK(parse_lengths("31x512+512+32k") == Lengths{{32, 512}, {1, 32768}});
  CHECK(parse_lengths("[7, 7, 9]") == Lengths{{2, 7}, {1, 9}});
  CHECK(lengths_text(parse_lengths("2X5 + 5 + 1k")) == "3x5+1024");
  for (const char* text : {"", "+", "1+", "0", "0x4", "4x0", "-1", "1.5", "1 2", "1,2", "2x3x4", "[]", "1000000x1+1"}) {
    INFO(text);
    CHECK_THROWS_AS(parse_lengths(text), InputError);
  }
}

TEST_CASE("a ragged batch has the operations and bytes of its sequences") {
  // Three queries on five keys see 3 + 4 + 5 of them, and one query on ten sees all.
  const std::string batch = served + "--heads 2 --kv-heads 1 --head-dim 64 --q-lens 3+1 --kv-lens 5+10";
  CHECK(answer(batch).flops == Count{4} * 64 * 2 * (12 + 10));
  CHECK(answer(batch).compulsory_bytes == 2 * 64 * (2 * 4 * 2 + 15 * 2));
  // Under a window of four they see 3 + 4 + 4, and 4; the second sequence's first six keys are not read.
  CHECK(answer(batch + " --window 4").flops == Count{4} * 64 * 2 * (11 + 4));
  CHECK(answer(batch + " --window 4").compulsory_bytes == 2 * 64 * (2 * 4 * 2 + 9 * 2));
}

TEST_CASE("a side without lengths takes its even length, or else the other side's") {
  const auto lengths = [](const std::string& options) {
    const auto problem = Question::of(served + options).request().problem.as<AttentionProblem>();
    return lengths_text(problem.q_lens) + " " + lengths_text(problem.kv_lens);
  };
  CHECK(lengths("--q-lens 5+9") == "5+9 5+9");
  CHECK(lengths("--kv-lens 5+9 --seq-q 1") == "2x1 5+9");
  CHECK(lengths("--q-lens 5+9 --seq-kv 64 --batch 2") == "5+9 2x64");
}

TEST_CASE("equal lengths take about as long as the even batch") {
  const std::string impl = GENERATE("fa2", "fa3", "cudnn", "triton");
  const std::string options = served + "--impl " + impl;
  CHECK(answer(options + " --q-lens 8x2000").time_us ==
        Approx(answer(options + " --batch 8 --seq 2000").time_us).epsilon(0.1));
}

TEST_CASE("each library tiles a ragged batch in its own way") {
  const std::string batch = "--heads 1 --q-lens 300+1 --kv-lens 300+1000 --splits 1 --impl ";
  CHECK(served_steps(batch + "fa2") == std::vector<Count>{2, 4, 5, 16});  // of 64 keys
  CHECK(served_steps(batch + "fa3") == std::vector<Count>{3, 2, 1, 8});   // of 128, and the longest first
  CHECK(served_steps(batch + "cudnn") == std::vector<Count>{3, 2, 1, 8, 8, 8});
}

TEST_CASE("FlashAttention-3 splits only the long sequences of a batch") {
  // An SM's even share of the 640 + 4 steps is 1.1 x 644 / 132, so 6. The long sequence alone would get 107 splits
  // of 6.
  const std::vector<Count> steps =
      served_steps("--impl fa3 --heads 8 --kv-heads 1 --seq-q 1 --kv-lens 80k+4x128 --page-size 16");
  CHECK(std::reduce(steps.begin(), steps.end()) == 644);
  CHECK(std::ranges::max(steps) == 6);
  CHECK(steps.size() == 107 + 4);
}

TEST_CASE("with a window FlashAttention-2 packs no heads, and its working splits can share SMs") {
  const std::string decoding = "--impl fa2 --batch 16 --heads 8 --kv-heads 1 --seq-q 1 --seq-kv 8192";
  CHECK(served_plan(decoding + " --splits 2").main().grid.tiles() == 32);
  // Of 256 blocks the odd ones have the window's 8 steps. Blocks 132 apart share an SM, so 62 SMs get two and 4 get
  // one.
  const std::vector<Count> steps = served_steps(decoding + " --window 1024");
  REQUIRE(steps.size() == 132 + 62);
  CHECK(std::ranges::count(steps, 8) == 128);
  for (std::size_t sm = 0; sm < 62; ++sm) CHECK(steps[sm] + steps[132 + sm] == 16);
}

TEST_CASE("FlashAttention-2 unrolls the steps that may need a mask") {
  CHECK(served_masks("--seq 4096").instructions == 0);
  CHECK(served_masks("--seq 4000").steps == 1);
  CHECK(served_masks("--seq 4096 --causal on").steps == 2);
  CHECK(served_masks("--seq 4000 --causal on").steps == 3);
  CHECK(served_masks("--q-lens 2x4096 --causal on").steps == 3);
  CHECK(served_masks("--seq 4096 --window 4096").in_loop);
  CHECK_FALSE(served_masks("--seq 4096 --window 4097").in_loop);
}

TEST_CASE("a third step costs a narrow window more than two do, since its code then overfills the cache") {
  const std::string chunk = served + "--impl fa2 --batch 1 --heads 64 --head-dim 64 --seq-q 512 --window 128 --seq-kv ";
  CHECK(answer(chunk + "8208").time_us > 2 * answer(chunk + "8192").time_us);
}

TEST_CASE("a chunk's tiles of nearly equal length run their mean steps, and still read every key") {
  const std::string chunk = "--impl fa2 --batch 8 --heads 32 --seq-q 512 --seq-kv 8192";
  CHECK(served_steps(chunk) == std::vector<Count>(1024, 125));  // in place of 122, 124, 126 and 128
  CHECK(answer(served + chunk).traffic.dram_read >= 2.0 * 128 * 8 * 32 * (512 + 2 * 8192));
}

TEST_CASE("cuDNN masks in every step if the keys end within a tile, and splits no window") {
  const std::string options = "--kernel flash_attn --hw h100 --impl cudnn --batch 1 --head-dim 64 ";
  CHECK(answer(options + "--seq-q 128 --seq-kv 8191").time_us >
        1.05 * answer(options + "--seq-q 128 --seq-kv 8192").time_us);
  CHECK(answer(options + "--seq-q 1 --seq-kv 8192").schedule.splits == 8);
  CHECK(answer(options + "--seq-q 1 --seq-kv 8192 --window 4096").schedule.splits == 1);
}

TEST_CASE("FlashAttention-3 takes fewer keys a step from pages that TMA cannot fetch") {
  const std::string decoding = "--impl fa3 --seq-q 1 ";
  CHECK(served_plan(decoding).schedule.tile_n == 176);
  CHECK(served_plan(decoding + "--page-size 16").schedule.tile_n == 128);
}

TEST_CASE("a soft cap adds a tanh for each score, and sinks next to nothing") {
  const std::string options = "--impl triton --tile 128x64 --warps 8 --stages 3 --head-dim 64";
  const auto special = [&](const std::string& more) {
    double sum = 0;
    const PricedPlan plan = served_plan(options + more);
    for (const Action& action : plan.facts->launches.at(0).roles.at(0).loop) sum += action.work.special;
    return sum;
  };
  CHECK(special(" --softcap 50") - special("") == 128.0 * 64 / 256);
  CHECK(special(" --softcap 0") == special(""));
  CHECK(answer(served + options + " --sinks on").time_us == Approx(answer(served + options).time_us).epsilon(0.03));
  CHECK_THAT(reason(served + "--impl fa2 --sinks on"), mentions("has no sinks"));
  CHECK_THAT(reason(served + "--impl mma --softcap on"), mentions("has no soft cap"));
  CHECK_THAT(reason(served + "--impl wgmma --q-lens 1+2"), mentions("takes no ragged batch"));
}

TEST_CASE("FlashMLA comes near the figures that its authors report") {
  const Prediction streaming = answer(latent_decoding + "--batch 128 --heads 16 --seq-q 1 --seq-kv 32k");
  CHECK(streaming.impl == "flashmla");
  CHECK(streaming.compulsory_bytes / streaming.time_us / 1e3 == Approx(3000).epsilon(0.05));
  const Prediction computing = answer(latent_decoding + "--batch 128 --heads 128 --seq-q 2 --seq-kv 32k");
  CHECK(computing.flops / computing.time_us / 1e6 == Approx(660).epsilon(0.06));
}

TEST_CASE("FlashMLA evens a ragged batch out, and spreads one sequence over the GPU") {
  const std::string options = latent_decoding + "--heads 16 --seq-q 1 --kv-lens ";
  const double even_us = answer(options + "128x2048").time_us;
  CHECK(answer(options + "127x1k+129k").time_us == Approx(even_us).epsilon(0.15));
  CHECK(answer(options + "256k").time_us == Approx(even_us).epsilon(0.15));
  CHECK_THAT(reason(options + "2x64 --impl flashmla --window 16"), mentions("without a window"));
}

}  // namespace
}  // namespace tilecast
