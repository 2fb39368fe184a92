// The kernels that cuBLAS picks. Each expected pick is the library's on an H100.
#include <fmt/core.h>

#include "tests/support/answers.hpp"
#include "tests/support/catch.hpp"

namespace tilecast {
namespace {

PricedPlan picked(const std::string& options) { return Planned::of(Question::of(options)).value().plan; }

std::string tile_of(const std::string& options) {
  const Schedule schedule = picked(options).schedule;
  return fmt::format("{}x{}", schedule.tile_m.value(), schedule.tile_n.value());
}

TEST_CASE("cuBLAS splits k only into parts of more than 20 steps, and never in a batch") {
  CHECK(picked("--m 64 --n 192 --k 2560").schedule.splits == 1);
  CHECK(picked("--m 64 --n 192 --k 19392").schedule.splits == 15);
  CHECK(picked("--batch 2 --m 64 --n 192 --k 19392").schedule.splits == 1);
}

TEST_CASE("cuBLAS's fp8 splits fit a workspace of 1 MiB") {
  CHECK(picked("--dtype fp8 --m 64 --n 256 --k 16384").schedule.splits > 1);
  CHECK(picked("--dtype fp8 --m 512 --n 512 --k 16384").schedule.splits == 1);
}

TEST_CASE("cuBLAS's tile is a multiple of 32 along an operand that does not run along k") {
  for (const int size : {24, 200, 1000, 3000}) {
    const Schedule schedule = picked(fmt::format("--layout tn --m {} --n {} --k 1024", size, 2 * size)).schedule;
    CHECK(schedule.tile_m.value() % 32 == 0);
    CHECK(schedule.tile_n.value() % 32 == 0);
  }
}

TEST_CASE("cuBLAS picks its integer kernels by thresholds") {
  CHECK(tile_of("--dtype int8 --m 576 --n 768 --k 768") == "64x64");
  CHECK(tile_of("--dtype int8 --m 12192 --n 2048 --k 1536") == "64x128");
  CHECK(tile_of("--dtype int8 --m 128 --n 14336 --k 8192") == "128x128");
  CHECK(tile_of("--dtype int8 --m 5440 --n 3584 --k 4096") == "256x128");
}

TEST_CASE("a pinned tile need not be one that cuBLAS usually picks") {
  CHECK(tile_of("--tile-m 128 --tile-n 216") == "128x216");
  CHECK(picked("--tile-m 216").schedule.tile_m == 216);
  CHECK(tile_of("--dtype int8 --tile-m 64 --tile-n 64") == "64x64");
}

TEST_CASE("with unaligned rows, cuBLAS adds many partial results up in place") {
  const PricedPlan many = picked("--mnk 2049 --splits 4");
  CHECK(many.launches.size() == 1);
  CHECK(many.launches.front().clears);
  const PricedPlan few = picked("--m 128 --n 128 --k 2050 --splits 4");
  CHECK(few.launches.size() == 2);
  CHECK(few.workspace_bytes == 4 * 128 * 128 * 2);
}

TEST_CASE("the spare blocks of a padded grid make real ones share an SM") {
  const auto time_us = [](int m, int n) {
    return answer(fmt::format("--m {} --n {} --k 2050 --tile-m 128 --tile-n 128 --splits 1", m, n)).time_us;
  };
  CHECK(time_us(256, 65 * 128) > 1.3 * time_us(256, 64 * 128));  // 130 tiles in 144 blocks, against 128 in 128
}

TEST_CASE("an A100 runs a large fp32 GEMM near its peak, and a T4's power limit holds one far under it") {
  const auto tflops = [](const std::string& options) {
    return 2e-6 * 8192 * 8192 * 8192 / answer("--dtype fp32 --layout nn --mnk 8192 " + options).time_us;
  };
  CHECK(tflops("--hw a100") == Approx(18.75).margin(0.75));
  CHECK(tflops("--hw t4 --load sustained") < 0.7 * 8.1);
}

TEST_CASE("loads of single elements are slowest where the pitch is whole lines") {
  const auto time_us = [](int k) { return answer(fmt::format("--m 4096 --n 4097 --k {} --splits 1", k)).time_us; };
  CHECK(time_us(2048) > 1.1 * time_us(2037));
}

}  // namespace
}  // namespace tilecast
