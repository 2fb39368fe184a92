// Questions that people have asked in public. Counts are exact; their timings come from uncontrolled machines, and are
// checked as ratios or bands.
#include <algorithm>

#include "base/errors.hpp"
#include "tests/support/answers.hpp"
#include "tests/support/catch.hpp"

namespace tilecast {
namespace {

std::string warnings(const Prediction& prediction) {
  std::string all;
  for (const std::string& warning : prediction.warnings) all += warning + "\n";
  return all;
}

double share(const Prediction& prediction, std::string_view name) {
  return std::ranges::find(prediction.breakdown, name, &TimeShare::name)->time_us / prediction.time_us;
}

TEST_CASE("one row more than 1792 costs a second wave, and breaks the alignment as well") {
  const std::string kernel = "--impl triton --tile 256x128x64 --stages 3 --warps 8 --hw a100";
  const Prediction fitting = answer(kernel + " --m 1792 --n 1792 --k 1792");
  const Prediction odd = answer(kernel + " --m 1793 --n 1793 --k 1793");
  const Prediction aligned = answer(kernel + " --m 1808 --n 1808 --k 1808");
  CHECK(std::pair{fitting.tiles, fitting.waves} == std::pair<Count, Count>{98, 1});
  CHECK(std::pair{odd.tiles, odd.waves} == std::pair<Count, Count>{120, 2});
  CHECK(aligned.tiles == odd.tiles);

  CHECK(aligned.time_us > 1.5 * fitting.time_us);
  CHECK(share(odd, "idle_sms") > 0.3);
  CHECK(share(fitting, "idle_sms") < 0.1);
  CHECK(odd.time_us > 1.2 * aligned.time_us);
  CHECK_THAT(warnings(odd), mentions("multiple of 16"));
  CHECK_THAT(warnings(aligned), !mentions("multiple of 16"));
}

TEST_CASE("five stages of a 128x256x64 tile do not fit an A100, and four fit an H100 in the same bytes") {
  const std::string kernel = "--impl triton --dtype fp16 --tile 128x256x64";
  const Refusal too_deep = refusal(kernel + " --stages 5 --hw a100");
  CHECK(too_deep.kind == Refusal::Kind::does_not_fit);
  CHECK_THAT(too_deep.reason, mentions("196608") && mentions("166912") && mentions("--stages 4"));
  CHECK(answer(kernel + " --stages 4 --hw a100").shared_bytes == 147'456);
  CHECK(answer(kernel + " --stages 4 --hw h100").shared_bytes == 196'608);
}

TEST_CASE("256 accumulators for each thread spill, which is a warning and a cost") {
  const std::string kernel =
      std::string("--impl triton --dtype fp16 --tile 128x256x64 --stages 3 --hw ") + GENERATE("a100", "h100");
  const Prediction spilling = answer(kernel + " --warps 4");
  const Prediction with_room = answer(kernel + " --warps 4 --set sm.max_registers_per_thread=512");
  CHECK(spilling.registers == 255);
  CHECK_THAT(warnings(spilling), mentions("spills"));
  CHECK_THAT(warnings(with_room), !mentions("spills"));
  CHECK(spilling.time_us > with_room.time_us);
  CHECK(spilling.traffic.shared > with_room.traffic.shared);
  CHECK_THAT(warnings(answer(kernel + " --warps 8")), !mentions("spills"));
}

TEST_CASE("a vocabulary of 50,257 is several times slower than one of 50,304, and padding is suggested") {
  const Prediction odd = answer("--m 4096 --n 50257 --k 768");
  const Prediction padded = answer("--m 4096 --n 50304 --k 768");
  CHECK(odd.time_us > 3 * padded.time_us);
  CHECK_THAT(warnings(odd), mentions("aligned") && mentions("pad"));
  CHECK(padded.warnings.empty());
}

TEST_CASE("decoding over 65,536 keys is over ten times slower unsplit, where a roofline gives one figure") {
  const std::string decode =
      "--kernel flash_attn --batch 1 --heads 16 --kv-heads 2 --seq-q 1 --seq-kv 65536 --hw a100 --dtype fp16";
  const Prediction split = answer(decode);
  const Prediction whole = answer(decode + " --splits 1");
  CHECK(whole.traffic.dram_read == Approx(67.1e6).epsilon(0.01));
  CHECK(split.schedule.splits > 1);
  CHECK(whole.time_us > 10 * split.time_us);
  CHECK(whole.roofline_us == split.roofline_us);
  CHECK(whole.time_us == Approx(2300).epsilon(0.5));
}

TEST_CASE("long attention with heads of 64 is held up by exponentials, so an H200 is no faster") {
  const std::string attention = "--kernel flash_attn --batch 1 --heads 8 --seq 32768 --head-dim 64";
  const double h100_us = answer(attention).time_us;
  CHECK(h100_us == Approx(4300).epsilon(0.15));
  CHECK(answer(attention + " --hw h200").time_us == Approx(h100_us).epsilon(0.03));
  CHECK(answer(attention + " --set sm.special_results_per_clock=0.5x").time_us > 1.15 * h100_us);
}

TEST_CASE("a window of 512 in 2,048 causal tokens leaves 917,760 of 2,098,176 pairs") {
  const std::string head = "--kernel flash_attn --batch 1 --heads 1 --seq 2048 --head-dim 128 --causal on";
  CHECK(answer(head).flops == Count{4} * 128 * 2'098'176);
  CHECK(answer(head + " --window 512").flops == Count{4} * 128 * 917'760);
}

TEST_CASE("a type that a GPU lacks is refused by name") {
  CHECK(refusal("--dtype fp8 --hw a100").kind == Refusal::Kind::unsupported);
  CHECK_THAT(refusal("--dtype fp8 --hw a100").reason, mentions("A100") && mentions("no fp8"));
  CHECK_THAT(refusal("--kernel flash_attn --dtype fp8 --hw a100").reason, mentions("A100") && mentions("no fp8"));
  CHECK_THAT(refusal("--dtype int4 --hw h100").reason, mentions("H100") && mentions("no int4"));
  CHECK_THAT(refusal("--hw v100").reason, mentions("no bf16") && mentions("--dtype are fp64, fp32, fp16"));
}

TEST_CASE("cuBLAS refuses an output type that it has no kernel for") {
  CHECK_THAT(refusal("--dtype bf16 --out-dtype fp16").reason, mentions("--out-dtype are bf16, fp32"));
  CHECK_THAT(refusal("--dtype fp64 --out-dtype fp8").reason, mentions("--out-dtype are fp64"));
  CHECK(answer("--dtype bf16 --out-dtype fp32").traffic.dram_write > answer("--dtype bf16").traffic.dram_write);
  CHECK(answer("--dtype fp8 --out-dtype fp8").time_us < answer("--dtype fp8 --out-dtype fp32").time_us);
}

TEST_CASE("a problem that is larger than the GPU's memory gets a time and a warning") {
  const std::string matrices_of_96_gib = "--mnk 131072";
  CHECK_THAT(warnings(answer(matrices_of_96_gib)), mentions("79.18 GiB"));
  CHECK(answer(matrices_of_96_gib + " --hw h200").warnings.empty());
  CHECK_THAT(warnings(answer("--kernel flash_attn --seq-q 1 --seq-kv 2M")), mentions("79.18 GiB"));
}

TEST_CASE("the roofline's peak is the dense one, and its bandwidth is decimal") {
  const Prediction square = answer("--m 8192 --n 8192 --k 8192 --dtype fp16");
  CHECK(square.flops / square.roofline_us / 1e6 == Approx(989.4).epsilon(0.001));
  const Prediction vector = answer("--m 1 --n 100000 --k 100000 --set dram.bandwidth_gb_s=1000");
  CHECK(vector.roofline_us == Approx(20e9 / 1e6).epsilon(0.001));
}

TEST_CASE("counts past 2^32 are exact, and those past 2^62 are refused") {
  const Count side = 1'000'003;
  const Prediction huge = answer("--m 1000003 --n 1000003 --k 1000003 --impl triton --tile 16x16x16 --batch 2");
  CHECK(huge.flops == 2 * side * side * side * 2);
  CHECK(huge.tiles == 2 * ceil_div(side, 16) * ceil_div(side, 16));
  CHECK(answer("--kernel flash_attn --batch 1 --heads 1 --seq 10000001 --causal on").flops ==
        Count{4} * 128 * 10'000'001 * 5'000'001);

  const std::string too_many =
      GENERATE("--m 2147483648 --n 2147483648 --k 2147483648", "--m 2097152 --n 2097152 --k 2097152",
               "--kernel flash_attn --seq 2147483648", "--m 2147483649");
  CHECK_THROWS_AS(outcome_of(too_many), InputError);
}

TEST_CASE("a GPU that merges next to none of its SMs' reads takes as long as one that merges none") {
  const std::string kernel = GENERATE("triton", "mma");
  const auto time_us = [&](const char* fraction) {
    return answer("--tile 64x64x64 --stages 4 --warps 4 --impl " + kernel + " --set l2.merged_fraction=" + fraction)
        .time_us;
  };
  CHECK(time_us("0.0001") == Approx(time_us("0")).epsilon(0.001));
}

TEST_CASE("the default attention is no slower with a faster L2") {
  const double usual_us = answer("--kernel flash_attn").time_us;  // whose blocks meet in another order, by a few ticks
  CHECK(answer("--kernel flash_attn --set l2.bandwidth_gb_s=1.2x").time_us <= Approx(usual_us));
}

TEST_CASE("a wave shares only what L2 can hold while its blocks drift") {
  const Prediction small = answer("--mnk 16384 --set l2.size_bytes=1MiB");
  const Prediction usual = answer("--mnk 16384");
  CHECK(small.traffic.dram_read > 2 * usual.traffic.dram_read);
  CHECK(small.time_us > usual.time_us);
}

TEST_CASE("narrow weights do not speed up a GEMM that the tensor cores hold back") {
  const std::string gemm = "--impl triton --m 4096 --n 28672 --k 8192 --dtype fp16 --weight-dtype ";
  CHECK(answer(gemm + "int4").time_us >= answer(gemm + "fp16").time_us);
}

TEST_CASE("an A100 sustains about 257 TFLOP/s, not 312") {
  const Prediction sustained = answer("--m 8192 --n 8192 --k 8192 --hw a100 --load sustained");
  CHECK(sustained.flops / sustained.time_us / 1e6 == Approx(257).epsilon(0.05));
}

}  // namespace
}  // namespace tilecast
