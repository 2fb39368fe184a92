#include <algorithm>
#include <string>

#include "analysis/explain/explanation.hpp"
#include "analysis/explore/explore.hpp"
#include "model/plan/verify.hpp"
#include "tests/support/answers.hpp"
#include "tests/support/catch.hpp"

namespace tilecast {
namespace {

const std::string backward = "--kernel flash_attn_bwd ";

// Q has 2 x 8 x 2048 x 128 elements of 2 bytes, K a quarter of that, and the scores 2 x 8 x 2048 x 2048.
const std::string gqa_shape = "--batch 2 --heads 8 --kv-heads 2 --seq 2048 --head-dim 128";
constexpr Bytes q_size = 8 << 20;
constexpr Bytes k_size = 2 << 20;
constexpr Bytes scores_size = 128 << 20;
constexpr Bytes row_term_size = 128 << 10;

std::string cause(const std::string& options, std::string_view name) {
  const Question question = Question::of(options);
  const std::vector<Cause> causes = explain({question.request(), answer(options)}, question.hardware()).causes;
  const auto found = std::ranges::find(causes, name, &Cause::name);
  return found == causes.end() ? "" : found->sentence;
}

TEST_CASE("the backward pass has twice the forward's operations, and a fused kernel recomputes a quarter more") {
  const std::string mask = GENERATE("", " --causal on", " --window 512");
  const Count forward = answer("--kernel flash_attn " + gqa_shape + mask).flops;
  for (const std::string impl : {"fa2", "cudnn", "mma", "unfused"}) {
    const Prediction pass =
        answer(std::string(backward).append(gqa_shape).append(mask).append(" --impl ").append(impl));
    CHECK(pass.flops == 2 * forward);
    CHECK(pass.recomputed_flops == (impl == "unfused" ? 0 : forward / 2));
  }
}

TEST_CASE("recomputing holds an fp32 gradient of Q where storing holds the weights and their gradients") {
  const Prediction fused = answer(backward + gqa_shape + " --impl mma --splits 1");
  CHECK(fused.workspace_bytes == 2 * q_size + 2 * row_term_size);  // a copy of the log-sum lies beside each term
  CHECK(fused.peak_memory_bytes == 4 * q_size + 4 * k_size + row_term_size + fused.workspace_bytes);
  const Prediction stored = answer(backward + gqa_shape + " --impl unfused");
  CHECK(stored.workspace_bytes == 2 * scores_size);
  CHECK(stored.peak_memory_bytes == 3 * q_size + 4 * k_size + stored.workspace_bytes);
  CHECK(dram_bytes(stored) > 5 * dram_bytes(fused));
  CHECK(answer(backward + gqa_shape + " --impl mma --splits 4").workspace_bytes == fused.workspace_bytes + 16 * k_size);
}

TEST_CASE("the additions to the gradient of Q meet in L2, and reach DRAM about once") {
  const Prediction fused = answer(backward + "--impl mma --splits 1 --batch 1 --heads 32 --seq 16384");
  const Bytes rows = 128 << 20;
  CHECK(fused.traffic.dram_write == Approx((2 + 2 + 2 + 1) * rows).epsilon(0.1));  // zeros, sums, K and V, Q
}

TEST_CASE("the libraries make the launches that a profiler sees") {
  for (const auto& [options, launches] : {std::pair{"--impl fa2", 5},
                                          {"--impl fa2 --kv-heads 8", 7},
                                          {"--impl cudnn", 3},  // and a memset
                                          {"--impl cudnn --kv-heads 8", 5}}) {
    CHECK(answer(backward + options).launches == launches);
  }
  CHECK(answer(backward + "--impl fa2 --batch 2 --heads 32 --seq 896 --head-dim 64").tiles == Count{7} * 2 * 32);
  CHECK(answer(backward + "--impl fa2 --head-dim 256").shared_bytes == 180'224);
}

TEST_CASE("a causal mask nearly halves a fused backward pass, and saves the unfused one no matmul") {
  const auto share = [](const std::string& impl) {
    return answer(backward + "--causal on --impl " + impl).time_us / answer(backward + "--impl " + impl).time_us;
  };
  for (const char* impl : {"fa2", "cudnn", "mma"}) CHECK(share(impl) == Approx(0.55).margin(0.07));
  CHECK(share("unfused") > 0.8);
  const auto unfused_matmuls = [](const char* mask) {
    const PricedPlan plan = Planned::of(Question::of(backward + mask + " --impl unfused")).value().plan;
    double steps = 0;
    for (const PricedLaunch& launch : plan.launches)
      steps += launch.path == MatrixPath::mma ? launch.grid.tiles() * classify(launch.grid).mean_steps : 0;
    return steps;
  };
  CHECK(unfused_matmuls("--causal off") > 0);
  CHECK(unfused_matmuls("--causal on") == unfused_matmuls("--causal off"));
}

TEST_CASE("keys that have left every window cost their loads and stores, but no matmuls") {
  const std::string last_queries = backward + "--impl mma --splits 1 --seq-q 64 --seq-kv 8192";
  const Prediction few = answer(last_queries + " --window 64");
  const Prediction all = answer(last_queries + " --causal on");
  const auto matrix_us = [](const Prediction& pass) {
    return std::ranges::find(pass.breakdown, "matrix", &TimeShare::name)->time_us;
  };
  CHECK(few.traffic.shared < all.traffic.shared / 6);  // K and V still fill theirs
  CHECK(matrix_us(few) < matrix_us(all) / 32);         // the window lies in one of 64 key tiles
  CHECK(dram_bytes(few) == Approx(dram_bytes(all)).epsilon(0.01));
}

TEST_CASE("a causal key tile runs the query tiles from its diagonal on, once for each head of its group") {
  const PricedPlan plan =
      Planned::of(Question::of(backward + gqa_shape + " --impl mma --causal on --tile 64x32 --warps 4 --splits 1"))
          .value()
          .plan;
  const TileGrid& grid = plan.main().grid;
  REQUIRE(grid.extent[0] == 64);
  for (Count tile = 0; tile < 64; ++tile) CHECK(grid.steps_of({tile}).count == 4 * (32 - tile / 2));
}

TEST_CASE("the plans of our attention kernels are ones that a user could have written") {
  const std::string kernel = GENERATE(
      "flash_attn_bwd --impl mma --splits 1", "flash_attn_bwd --impl mma --splits 3", "flash_attn_bwd --impl unfused",
      "flash_attn --impl unfused", "flash_attn --impl wgmma", "flash_attn --impl wgmma --dtype fp8 --tile-m 192",
      "flash_attn --impl wgmma --specialize off --persistent off --cluster 2x1 --tile 128x128 --stages 2");
  const std::string shape =
      GENERATE("--seq 4096 --causal on --kv-heads 8", "--seq 333 --head-dim 64", "--seq-q 1 --seq-kv 5000 --kv-heads 4",
               "--seq-q 70 --seq-kv 3000 --window 20", "--seq-q 900 --seq-kv 100 --causal on", "--seq 1");
  CAPTURE(kernel, shape);
  const PricedPlan plan = Planned::of(Question::of("--kernel " + kernel + " " + shape)).value().plan;
  REQUIRE(plan.facts != nullptr);
  CHECK_NOTHROW(verify(*plan.facts));
}

TEST_CASE("mma splits the queries of a few KV heads, and not those of a full grid") {
  const std::string few = backward + "--impl mma --batch 1 --heads 16 --kv-heads 1 --seq 2048";
  CHECK(answer(few).schedule.splits >= 4);
  CHECK(answer(few + " --splits 1").time_us > 3 * answer(few).time_us);
  CHECK(answer(backward + "--impl mma").schedule.splits == 1);
}

TEST_CASE("the default backward kernels fit a GPU with little shared memory") {
  const std::string options = backward + "--hw l40s --head-dim " + GENERATE("32", "64", "96", "128");
  for (const char* impl : {" --impl fa2", " --impl cudnn", " --impl mma", " --impl unfused"})
    CHECK(answer(options + impl).shared_bytes <= 101'376);
}

TEST_CASE("what a backward kernel lacks is refused by name") {
  for (const std::string impl : {"fa2", "cudnn", "mma", "unfused"}) {
    const Refusal why = refusal(std::string(backward).append("--dtype fp8 --impl ").append(impl));
    CHECK(why.kind == Refusal::Kind::unsupported);
    CHECK_THAT(why.reason, mentions(impl) && mentions("fp16") && mentions("bf16"));
  }
  CHECK_THAT(refusal(backward + "--impl mma --head-dim 72").reason, mentions("multiple of 16"));
  CHECK_THAT(refusal(backward + "--impl mma --tile 128x128 --head-dim 256").reason, mentions("registers"));
  CHECK(refusal(backward + "--impl mma --tile 64x128 --warps 8 --hw a100").kind == Refusal::Kind::does_not_fit);
}

TEST_CASE("explore finds a backward schedule that beats a poor one, and is no slower than the default") {
  const std::string options = backward + gqa_shape + " --impl mma";
  const Question question = Question::of(options);
  const Exploration found = explore(question.request(), question.hardware(), {.top = 1});
  CHECK(found.ranking.legal > 20);
  CHECK(found.picks.at(0).prediction.time_us <= answer(options).time_us);
  CHECK(1.3 * found.picks.at(0).prediction.time_us < answer(options + " --tile 32x32 --warps 2 --splits 1").time_us);
}

TEST_CASE("an explanation sets the recomputed operations beside the bytes and the memory that they save") {
  CHECK_THAT(cause(backward + gqa_shape + " --impl mma --splits 1", "recompute"),
             mentions("17.18 GFLOP (25%)") && mentions("more DRAM traffic and 242.9 MB more peak memory"));
  CHECK_THAT(cause(backward + gqa_shape + " --impl unfused", "scores"),
             mentions("268.4 MB") && mentions("less peak memory, for 17.18 GFLOP more"));
  CHECK_THAT(cause("--kernel flash_attn --impl unfused " + gqa_shape, "scores"), mentions("134.2 MB"));
}

}  // namespace
}  // namespace tilecast
