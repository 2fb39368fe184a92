// What following a launch finds: loop counts, early exits, masks and sectors, worked out by hand.
#include "triton/follow/following.hpp"

#include <algorithm>

#include "tests/triton/predicted.hpp"

namespace tilecast::triton {
namespace {

/// How often the kernel's last load runs.
ScopeRuns load_runs(const KernelLaunch& launch) {
  OpId load = launch.program->size() - 1;
  while (launch.program->ops[load].code != Opcode::load) --load;
  return Following(launch).around(load);
}

KernelLaunch counted(Count a, Count b, Count step, Count programs = 4) {
  return toy::tiled_launch(toy::counted_sum(), programs, 64,
                           fmt::format(R"("a": {}, "b": {}, "step": {})", a, b, step));
}

KernelLaunch ragged(std::string_view values) {
  return toy::tiled_launch(toy::ragged_sum(), 4, 64, R"("lengths": )" + toy::array(4, "int32", values));
}

/// Halves n, or does what `next` says, until it is 0.
KernelLaunch while_launch(Count n, std::string_view next = "arith.divsi %left, %two") {
  const std::string body = toy::replaced(R"(
    %zero = arith.constant 0 : i32
    %two = arith.constant 2 : i32
    %end = scf.while (%left = %n) : (i32) -> i32 {
      %goes_on = arith.cmpi sgt, %left, %zero : i32
      scf.condition(%goes_on) %left : i32
    } do {
    ^bb0(%left: i32):
      %value = tt.load %x : !tt.ptr<f32>
      tt.store %out, %value : !tt.ptr<f32>
      %next = NEXT : i32
      scf.yield %next : i32
    })",
                                         {{"NEXT", next}});
  return toy::tiled_launch(toy::kernel("%n: i32", body), 1, 1, fmt::format(R"("n": {})", n));
}

TEST_CASE("a for loop runs as often as its bounds and its step say") {
  CHECK(load_runs(counted(0, 64, 2)).runs == Approx(32));
  CHECK(load_runs(counted(3, 20, 4)).runs == Approx(5));
  CHECK(load_runs(counted(9, 9, 4)).runs == 0);
  CHECK(load_runs(counted(20, 3, 4)).runs == 0);
  CHECK(predicted(counted(0, 40, 2, 1000)).traffic.l2_to_sm == Approx(toy::tile_bytes * 1000 * 20));
}

TEST_CASE("a loop's count may differ from program to program") {
  const auto triangle = [](Count programs) {
    const std::string ir = toy::row_sum("%n: i32", "", "%zero to %program step %one");
    return load_runs(toy::tiled_launch(ir, programs, 64, R"("n": 7)"));
  };
  CHECK((triangle(64).runs == Approx(31.5) && triangle(64).mean == Approx(32) && triangle(64).longest == 63));
  CHECK(triangle(100'001).runs == Approx(50'000).epsilon(0.01));
  CHECK(triangle(100'001).longest == 100'000);
}

TEST_CASE("a while loop is followed step by step") {
  CHECK(load_runs(while_launch(1000)).runs == Approx(10));
  CHECK(load_runs(while_launch(1'000'001, "arith.subi %left, %two")).runs == Approx(500'001));
}

TEST_CASE("a loop that does not end is refused with its line") {
  CHECK_THROWS_WITH(predicted(counted(0, 64, 0)), mentions("toy.ttir:11: ") && mentions("does not end"));
  CHECK_THROWS_WITH(predicted(while_launch(5, "arith.ori %left, %two")),
                    mentions("toy.ttir:9: ") && mentions("does not end"));
}

TEST_CASE("programs that return early start, and move nothing") {
  const std::string ir = toy::row_sum("%n: i32", R"(
    %is_spare = arith.cmpi sge, %program, %n : i32
    cf.cond_br %is_spare, ^bb1, ^bb2
  ^bb1:
    tt.return
  ^bb2:)",
                                      "%zero to %rows step %one");
  const KernelLaunch launch = toy::tiled_launch(ir, 200, 64, R"("n": 50)");
  CHECK(load_runs(launch).runs == Approx(16));
  CHECK(lowered(launch).plan.launches[0].grid.idle_blocks == 150);
  CHECK(predicted(launch).blocks == 200);
  CHECK(predicted(launch).traffic.dram_read == Approx(toy::tile_bytes * 50 * 64).epsilon(0.01));
}

TEST_CASE("masked elements are not moved") {
  const auto loaded = [](Count n) {
    return predicted(toy::tiled_launch(toy::copy(), 128, 1, fmt::format(R"("n": {})", n))).traffic.l2_to_sm;
  };
  CHECK(loaded(128 * toy::tile) == Approx(128 * toy::tile_bytes));
  CHECK(loaded(32 * toy::tile) == Approx(32 * toy::tile_bytes).epsilon(0.02));
}

TEST_CASE("elements that lie apart take a sector each") {
  for (const auto& [spread, bytes_of_each] : {std::pair{2, 8}, {8, 32}, {64, 32}}) {
    CAPTURE(spread);
    const KernelLaunch launch = toy::tiled_launch(toy::copy(true, spread), 128, spread, R"("n": 131072)");
    CHECK(predicted(launch).traffic.l2_to_sm == Approx(131072 * bytes_of_each).epsilon(0.01));
  }
}

TEST_CASE("what programs share comes from DRAM once") {
  const Prediction prediction = predicted(toy::matmul_launch(64, 1024, 4, 3));
  CHECK(prediction.flops == Count{2} * 1024 * 1024 * 1024);
  CHECK(prediction.traffic.dram_read == Approx(2 * 1024 * 1024 * 2).epsilon(0.02));
}

TEST_CASE("lengths come from an array's values") {
  const KernelLaunch launch = ragged(R"(, "values": [10, 0, 50, 20])");
  const ScopeRuns runs = load_runs(launch);
  CHECK((runs.runs == Approx(20) && runs.longest == 50));
  CHECK(lowered(launch).assumptions.empty());
}

TEST_CASE("without values, lengths are as large as the arrays allow, which is said, and widens the range") {
  CHECK(load_runs(ragged("")).runs == Approx(64));
  const Prediction guessed = predicted(ragged(""));
  const Prediction known = predicted(ragged(R"(, "values": [64, 64, 64, 64])"));
  CHECK(guessed.time_us == Approx(known.time_us));
  CHECK_THAT(guessed.warnings.at(0), mentions("'lengths' has no values, so each is taken to be 64"));
  CHECK((guessed.unchecked && guessed.time_low_us < known.time_low_us && guessed.time_high_us > known.time_high_us));
}

TEST_CASE("a grid of 2^31 programs takes as long as so many of a smaller one") {
  const auto time_us = [](Count programs) {
    const std::string arguments = fmt::format(R"({}, {}, 7)", toy::array(1), toy::array(1));
    const std::string ir = toy::kernel("%n: i32", "\n%v = tt.load %x : !tt.ptr<f32>\ntt.store %out, %v : !tt.ptr<f32>");
    return predicted(toy::launch_of(ir, fmt::format(R"("grid": [{}], "args": [{}])", programs, arguments)), gpu(),
                     Engine::sim)
        .time_us;
  };
  CHECK(time_us(Count{1} << 31) == Approx(1024 * time_us(1 << 21)).epsilon(0.05));
}

}  // namespace
}  // namespace tilecast::triton
