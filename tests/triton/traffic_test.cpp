// What a kernel's accesses to the same data cost one another.
#include "tests/triton/predicted.hpp"

namespace tilecast::triton {
namespace {

constexpr Count programs = 4096;

/// The body has the program's own tiles of x and of out, and the first tile of out.
KernelLaunch with_tiles(std::string_view body) {
  const std::string text = toy::kernel("%n: i32", std::string(R"(
    %starts = tt.splat %start : i32 -> $I
    %at = arith.addi %starts, %lanes : $I
    %xs = tt.splat %x : !tt.ptr<f32> -> $P
    %from = tt.addptr %xs, %at : $P, $I
    %outs = tt.splat %out : !tt.ptr<f32> -> $P
    %to = tt.addptr %outs, %at : $P, $I
    %first = tt.addptr %outs, %lanes : $P, $I
    %values = tt.load %from : $P)") + std::string(body));
  return toy::tiled_launch(text, programs, 1, R"("n": 7)");
}

TEST_CASE("what a program has written, it reads back without DRAM") {
  const Prediction answer = predicted(with_tiles(R"(
    tt.store %to, %values : $P
    gpu.barrier
    %again = tt.load %to : $P
    tt.store %from, %again : $P)"));
  CHECK(answer.traffic.dram_read == Approx(programs * toy::tile_bytes).epsilon(0.02));
}

/// Each program sums one row, but every `spacing`-th from `first` on sums 64.
KernelLaunch with_long_rows(Count first, Count spacing) {
  std::vector<int> lengths(programs, 1);
  for (Count program = first; program < programs; program += spacing) lengths[program] = 64;
  const std::string values = fmt::format(R"(, "values": [{}])", fmt::join(lengths, ","));
  return toy::tiled_launch(toy::ragged_sum(), programs, 64, R"("lengths": )" + toy::array(programs, "int32", values));
}

TEST_CASE("loops that end early leave the rest of their rows in DRAM") {
  const Bytes wanted = (programs + 63 * ceil_div(programs, 7)) * toy::tile_bytes;
  for (const Engine engine : {Engine::model, Engine::sim})
    CHECK(predicted(with_long_rows(0, 7), gpu(), engine).traffic.dram_read == Approx(wanted).epsilon(0.1));
}

TEST_CASE("one long program is found wherever it is") {
  for (const Count program : {100, 101, 2222})
    CHECK(lowered(with_long_rows(program, programs)).plan.launches.front().grid.steps.count > 1);
}

TEST_CASE("atomics of all programs on one tile take their turns") {
  const auto time_us = [](std::string_view place) {
    return predicted(with_tiles(toy::replaced(R"(
    %old = tt.atomic_rmw fadd, relaxed, gpu, PLACE, %values : ($P, $F) -> $F)",
                                              {{"PLACE", place}})))
        .time_us;
  };
  CHECK(time_us("%first") > 2 * programs * gpu().l2.atomic_line_ns / 1e3);
  CHECK(time_us("%first") > time_us("%to"));
}

TEST_CASE("a loop that waits for another program is not endless") {
  const std::string text = toy::kernel("%flags: !tt.ptr<i32>", R"(
    %zero = arith.constant 0 : i32
    %flag = scf.while (%seen = %zero) : (i32) -> i32 {
      %waits = arith.cmpi eq, %seen, %zero : i32
      scf.condition(%waits) %seen : i32
    } do {
    ^bb0(%seen: i32):
      %next = tt.load %flags {isVolatile = true} : !tt.ptr<i32>
      scf.yield %next : i32
    }
    %value = tt.load %x : !tt.ptr<f32>
    tt.store %out, %value : !tt.ptr<f32>)");
  const Prediction answer =
      predicted(toy::tiled_launch(text, 4, 1, R"("flags": )" + toy::array(1, "int32", R"(, "values": [0])")));
  CHECK(answer.time_us < 10);
  CHECK(answer.unchecked);
}

}  // namespace
}  // namespace tilecast::triton
