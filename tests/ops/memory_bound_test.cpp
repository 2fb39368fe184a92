#include <algorithm>

#include "analysis/evaluate.hpp"
#include "analysis/explain/explanation.hpp"
#include "base/errors.hpp"
#include "sim/simulator.hpp"
#include "tests/support/answers.hpp"
#include "tests/support/catch.hpp"

namespace tilecast {
namespace {

constexpr double elements = 1 << 26;  // by default
constexpr double bf16_array = 2 * elements;

Explanation explained(const std::string& options) {
  const Question question = Question::of(options);
  return explain({question.request(), answer(options)}, question.hardware());
}

/// Without the kernels' own code.
Bytes data_read(const std::string& options) {
  Bytes read = answer(options).traffic.dram_read;
  const Planned asked = Planned::of(Question::of(options)).value();
  for (const PricedLaunch& launch : asked.plan.launches) read -= launch.code_bytes;
  return read;
}

Cause first_cause(const std::string& options) { return explained(options).causes.at(0); }

TEST_CASE("a fused chain reads each input once, and an unfused one passes every step through memory") {
  const std::string chain = std::string("--kernel elementwise --op sin+square+add --impl ") + GENERATE("torch", "simt");
  const Prediction fused = answer(chain);
  const Prediction unfused = answer(chain + " --fuse off");
  CHECK(fused.launches == 1);
  CHECK(unfused.launches == 3);
  CHECK(fused.flops == unfused.flops);
  CHECK(data_read(chain) == Approx(2 * bf16_array));
  CHECK(data_read(chain + " --fuse off") == Approx(4 * bf16_array));
  CHECK(fused.peak_memory_bytes == 3 * bf16_array);
  CHECK(unfused.peak_memory_bytes == 4 * bf16_array);
  CHECK(unfused.time_us / fused.time_us == Approx(7.0 / 3).epsilon(0.12));
}

TEST_CASE("a kernel that DRAM holds back spends most of its time waiting for memory") {
  const Prediction add = answer(std::string("--kernel elementwise --engine ") + GENERATE("sim", "model"));
  CHECK(std::ranges::max(add.breakdown, {}, &TimeShare::time_us).name == "memory_wait");
}

TEST_CASE("the steps of a small unfused chain find their inputs in L2") {
  CHECK(data_read("--kernel elementwise --op sin+square+add --elements 1M --fuse off") == Approx(2 * 2 << 20));
}

TEST_CASE("a stride wastes sectors until each element has its own, and bursts after that") {
  const auto [stride, sector_bytes, burst_bytes] =
      GENERATE(table<int, int, int>({{1, 4, 4}, {2, 8, 8}, {8, 32, 32}, {16, 32, 64}, {1000, 32, 64}}));
  const std::string options = "--kernel elementwise --op relu --dtype fp32 --stride " + std::to_string(stride);
  for (const char* engine : {" --engine sim", " --engine model"}) {
    const Prediction strided = answer(options + engine);
    CHECK(strided.traffic.l2_to_sm == Approx(sector_bytes * elements));
    CHECK(strided.traffic.dram_read == Approx(burst_bytes * elements));
    CHECK(strided.peak_memory_bytes == 4 * elements * (stride + 1));
  }
  CHECK(answer(options + " --set dram.burst_bytes=32").traffic.dram_read == Approx(sector_bytes * elements));
}

TEST_CASE("divergence is free while DRAM is the limit, and then costs in proportion") {
  const auto with = [](const char* op, int paths) {
    return answer(std::string("--kernel elementwise --impl simt --op ") + op + " --divergence " +
                  std::to_string(paths));
  };
  CHECK(with("add", 4).time_us == Approx(with("add", 1).time_us).epsilon(0.02));
  CHECK(with("gelu", 32).time_us / with("gelu", 16).time_us == Approx(2).epsilon(0.05));
  CHECK(with("gelu", 32).bound == "fma");
  CHECK(with("gelu", 32).traffic.l2_to_sm == with("gelu", 1).traffic.l2_to_sm);
  CHECK(answer("--kernel elementwise --impl torch --divergence 2").unchecked);
}

TEST_CASE("a column of an unswizzled tile takes a pass through shared memory for each word of a row, up to 32") {
  const auto passes = [](const std::string& options) {
    return answer("--kernel transpose " + options).traffic.shared / (8192.0 * 4096 / 32 * 128);
  };
  CHECK(passes("--dtype fp32") == Approx(1 + 1));
  CHECK(passes("--dtype fp32 --swizzle off") == Approx(1 + 32));
  CHECK(passes("--dtype bf16 --swizzle off --tile 32x32") == Approx(1 + 16));
  CHECK(passes("--impl naive") == 0);
  CHECK(answer("--kernel transpose --swizzle off").bound == "shared");
  CHECK(answer("--kernel transpose").bound == "dram");
  CHECK(answer("--kernel transpose --impl naive").bound == "l2");
}

TEST_CASE("a row that fits in registers is read once, and PyTorch reads a long one again") {
  const auto reads = [](const std::string& options) {
    return answer("--rows 32768 --cols 16384 " + options).traffic.dram_read / (1 << 30);
  };
  for (const std::string kernel : {"softmax", "layernorm", "rmsnorm"})
    CHECK(reads("--impl simt --kernel " + kernel) == Approx(1).epsilon(0.001));
  CHECK(reads("--impl torch --kernel rmsnorm") == Approx(2).epsilon(0.001));
  CHECK(answer("--kernel layernorm --cols 4095").launches == 2);
}

TEST_CASE("tiny blocks wait for the dispatcher, and a billion of them are not played one by one") {
  const std::string options = "--kernel elementwise --impl simt --op relu --warps 1 --elements 2G --dtype fp32";
  for (const char* engine : {" --engine sim", " --engine model"}) {
    const Prediction slow = answer(options + engine + " --set launch.block_ns=2");
    CHECK(slow.bound == "dispatch");
    CHECK(slow.time_us == Approx(slow.blocks * 2e-3).epsilon(0.01));
  }
  const Planned asked = Planned::of(Question::of(options)).value();
  int events = 0;
  evaluate(asked.plan, asked.hardware, {}, Engine::sim, {.observer = [&](const Event&) { ++events; }});
  CHECK(events < 20'000);
}

TEST_CASE("explanations name sectors, bursts, bank conflicts and divergence") {
  CHECK_THAT(first_cause("--kernel elementwise --stride 32").sentence,
             mentions("64 useful bytes lie in 32 sectors of 32 bytes instead of 2, and in 32 DRAM bursts of 64 bytes"));
  CHECK_THAT(first_cause("--kernel elementwise --impl simt --op gelu --divergence 8").sentence,
             mentions("8 paths one after another, each with 4 of its 32 lanes"));
  CHECK_THAT(first_cause("--kernel transpose --swizzle off").sentence, mentions("takes 32 passes"));
  CHECK(explained("--kernel elementwise --op sin+square --fuse off").fixes.at(0).options == "--fuse 1");
  CHECK(first_cause("--kernel transpose --impl naive").name == "coalescing");
  CHECK(explained("--kernel transpose --swizzle off").fixes.at(0).options == "--swizzle 1");
  CHECK_THAT(explained("--kernel elementwise --impl simt --warps 1").limit, mentions("Handing out blocks"));
  CHECK(explained("--kernel elementwise").causes.empty());
}

TEST_CASE("a malformed memory-bound case is told what is wrong") {
  CHECK_THROWS_WITH(outcome_of("--kernel elementwise --op sin+sqare"), mentions("'sqare'") && mentions("square"));
  CHECK_THROWS_WITH(outcome_of("--kernel elementwise --op sin++add"), mentions("lacks an operation"));
  CHECK_THROWS_WITH(outcome_of("--kernel elementwise --op none"), mentions("needs an operation"));
  CHECK_THROWS_WITH(outcome_of("--kernel elementwise --op maxpool"), mentions("conv2d"));
  CHECK_THROWS_WITH(outcome_of("--kernel elementwise --divergence 33"), mentions("at most 32"));
  CHECK_THAT(reason("--kernel softmax --dtype int8"), mentions("torch has no int8 kernel"));
  CHECK_THAT(reason("--kernel elementwise --impl simt --dtype fp8"), mentions("simt has no fp8 kernel"));
  CHECK_THAT(reason("--kernel transpose --dtype int4"), mentions("int4"));
  CHECK_THAT(reason("--kernel transpose --impl naive --swizzle on"), mentions("no --swizzle"));
  CHECK_THAT(reason("--kernel rmsnorm --impl simt --tile-n 1000"), mentions("tile_n must"));
}

}  // namespace
}  // namespace tilecast
