// How a time was taken is a condition of the case.
#include "tests/support/answers.hpp"
#include "tests/support/catch.hpp"

namespace tilecast {
namespace {

TEST_CASE("do_bench adds its events to every call, and a graph a sixth of them to a warm one") {
  const std::string small = "--kernel elementwise --elements 4096";
  const std::string longer = "--kernel softmax --rows 1 --cols 262144";
  const double events_us = answer(small + " --timer do_bench").time_us - answer(small).time_us;
  CHECK(events_us == Approx(3.7).margin(0.5));
  CHECK(answer(small + " --timer graph").time_us == Approx(25.0 / 6));  // the host's pace
  CHECK(answer(small + " --timer graph --cache rotating").time_us < 2.5);
  CHECK(answer(longer + " --timer graph").time_us - answer(longer + " --cache warm").time_us ==
        Approx(events_us / 6).epsilon(0.02));
  CHECK_THROWS_WITH(outcome_of(small + " --timer do_bench --cache warm"), mentions("the cache is cold"));
}

TEST_CASE("rotating inputs stay in L2 only if all six sets fit") {
  const auto read = [](const std::string& options) { return answer("--m 16 --k 1024 " + options).traffic.dram_read; };
  CHECK(read("--n 1024 --cache rotating") == 0);
  CHECK(read("--n 8192 --cache warm") == 0);
  CHECK(read("--n 8192 --cache rotating") > 2 * 8192 * 1024);
}

TEST_CASE("appending to the KV cache is a launch of its own, and leaves the older keys in DRAM") {
  const std::string decode = "--kernel flash_attn --hw l40s --batch 8 --heads 32 --kv-heads 8 --seq-q 1 --seq-kv 1856";
  const Prediction bare = answer(decode);
  const Prediction appending = answer(decode + " --append-kv on");
  CHECK(appending.launches == bare.launches + 1);
  CHECK(appending.time_us > bare.time_us);
  CHECK(appending.traffic.dram_read == Approx(bare.traffic.dram_read).epsilon(0.01));
}

TEST_CASE("a cache cannot hold fewer keys than are appended to it") {
  const std::string call = "--kernel flash_attn --append-kv on --seq-kv 256 --seq-q ";
  CHECK(answer(call + "256").launches == 2);
  CHECK_THROWS_WITH(answer(call + "257"), mentions("seq-kv (256) must be at least seq-q (257)"));
}

TEST_CASE("pages cost FlashAttention-3 most on short sequences") {
  const auto slowdown = [](const std::string& shape) {
    const std::string call = "--kernel flash_attn --impl fa3 --causal on " + shape;
    return answer(call + " --page-size 64").time_us / answer(call).time_us;
  };
  CHECK(slowdown("--batch 64 --seq 256") > slowdown("--batch 1 --seq 16384"));
  CHECK(slowdown("--batch 1 --seq 16384") > 1);
}

}  // namespace
}  // namespace tilecast
