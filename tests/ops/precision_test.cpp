// Narrow types, weights that are narrower than the math, 2:4 sparsity, and batching.
#include <fmt/core.h>

#include "analysis/ridge.hpp"
#include "tests/support/answers.hpp"
#include "tests/support/catch.hpp"

namespace tilecast {
namespace {

constexpr double matrix_elements = 4096.0 * 4096;

Bytes read_bytes(const std::string& options) {
  return Planned::of(Question::of(options)).value().plan.compulsory_read_bytes;
}

TEST_CASE("block-scaled types are stored with their scales") {
  CHECK(read_bytes("--hw b200 --dtype fp8") == 2 * matrix_elements);
  CHECK(read_bytes("--hw b200 --dtype mxfp8") == 2 * matrix_elements * (1 + 1.0 / 32));
  CHECK(read_bytes("--hw b200 --dtype mxfp4") == 2 * matrix_elements * (0.5 + 1.0 / 32));
  CHECK(read_bytes("--hw b200 --dtype nvfp4") == 2 * matrix_elements * (0.5 + 1.0 / 16));
  CHECK_THAT(reason("--hw h100 --dtype nvfp4"), mentions("H100") && mentions("no nvfp4"));
}

TEST_CASE("each halving of the type halves the roofline of a large GEMM") {
  const auto roofline_us = [](const std::string& options) { return answer("--mnk 8192 " + options).roofline_us; };
  CHECK(roofline_us("--hw a100 --dtype int8") == Approx(2 * roofline_us("--hw a100 --dtype int4")));
  CHECK(roofline_us("--hw b200 --dtype mxfp8") == Approx(2 * roofline_us("--hw b200 --dtype nvfp4")));
  CHECK(answer("--mnk 8192 --hw a100 --dtype int4").time_us < answer("--mnk 8192 --hw a100 --dtype int8").time_us);
}

TEST_CASE("narrow weights save bytes, which helps a decoding step and not a large GEMM") {
  CHECK(read_bytes("--weight-dtype fp8") == 3 * matrix_elements + 4 * 4096);  // and a scale for each column
  CHECK(read_bytes("--weight-dtype int4") == matrix_elements * (2 + 0.5 + 2.0 / 128));
  for (const std::string gpu : {"a100", "h100"}) {
    const auto speedup = [&](const std::string& shape, const std::string& weights) {
      const std::string options = fmt::format("--hw {} {}", gpu, shape);
      return answer(options).time_us / answer(fmt::format("{} --weight-dtype {}", options, weights)).time_us;
    };
    INFO(gpu);
    CHECK(speedup("--m 1 --n 28672 --k 8192", "fp8") == Approx(1.85).margin(0.15));
    CHECK(speedup("--m 1 --n 28672 --k 8192", "int4") == Approx(3.2).margin(0.7));
    CHECK(speedup("--mnk 8192", "int4") == Approx(0.95).margin(0.15));
  }
}

TEST_CASE("a 2:4 operand is half its values and their indices, and doubles the peak rate") {
  CHECK(read_bytes("--sparsity 2:4") == matrix_elements * (1 + 0.125 + 2));
  CHECK(read_bytes("--sparsity 2:4 --dtype int8") == matrix_elements * (0.5 + 0.125 + 1));
  const Prediction dense = answer("--mnk 8192");
  const Prediction sparse = answer("--mnk 8192 --sparsity 2:4");
  CHECK(sparse.impl == "cusparselt");
  CHECK(sparse.flops == dense.flops);
  CHECK(sparse.roofline_us == Approx(dense.roofline_us / 2));
  CHECK(sparse.time_us > dense.time_us / 1.5);
}

TEST_CASE("what no measurement has checked says so, and has a wider range") {
  for (const char* options :
       {"--hw a100 --dtype int4", "--weight-dtype int4", "--hw a100 --impl triton --weight-dtype fp8",
        "--hw b200 --dtype mxfp8", "--hw a100 --sparsity 2:4", "--hw b200 --sparsity 2:4", "--impl cutlass",
        "--kernel flash_attn --seq-q 1 --kv-dtype nvfp4"}) {
    INFO(options);
    const Prediction prediction = answer(options);
    REQUIRE(prediction.unchecked);
    CHECK_THAT(prediction.warnings.back(), mentions("unchecked"));
  }
  CHECK_FALSE(answer("--sparsity 2:4").unchecked);
  CHECK_FALSE(answer("--dtype fp8").unchecked);
  CHECK(answer("--impl cutlass").time_us == answer("--impl cublas").time_us);
  CHECK(answer("--impl cutlass").time_high_us > answer("--impl cublas").time_high_us);
}

TEST_CASE("operands that an implementation cannot read are refused, with the one that can") {
  CHECK_THAT(reason("--impl cublas --sparsity 2:4"), mentions("--impl cusparselt"));
  CHECK_THAT(reason("--impl cusparselt"), mentions("--sparsity 2:4"));
  CHECK_THAT(reason("--impl mma --weight-dtype int4"), mentions("int4 weights") && mentions("cutlass"));
  CHECK_THAT(reason("--impl cublas --dtype int4 --hw a100"), mentions("no int4") && mentions("cutlass"));
  CHECK_THAT(reason("--dtype fp8 --weight-dtype bf16"), mentions("bf16 weights do not go with fp8"));
  CHECK_THAT(reason("--sparsity 2:4 --hw v100 --dtype fp16"), mentions("V100") && mentions("2:4"));
  CHECK_THAT(reason("--dtype int8 --epilogue gelu"), mentions("floating-point"));
  CHECK_THAT(reason("--sparsity 2:4 --k 4100"), mentions("multiples of 16"));
}

TEST_CASE("batching carries a GEMM from the DRAM's limit to the tensor cores' near the ridge point") {
  const Hardware gpu = Question::of("--hw h100").hardware();
  const double ridge_rows = gpu.sm.count * gpu.tensor.flops_per_clock[DType::bf16] * gpu.clock.tensor_peak_mhz /
                            (1e3 * gpu.dram.bandwidth_gb_s);
  for (int rows = 1; rows <= 4096; rows *= 2) {
    INFO(rows);
    const Prediction prediction = answer("--n 28672 --k 8192 --m " + std::to_string(rows));
    if (rows < ridge_rows / 2) CHECK(prediction.bound == "dram");
    if (rows > ridge_rows * 1.5) CHECK(prediction.bound == "tensor");
  }
}

TEST_CASE("the range allows for the spread between cards where the power cap sets the clock") {
  const auto width = [](const std::string& options) {
    const Prediction result = answer(options);
    return std::log(result.time_high_us / result.time_us);
  };
  CHECK(width("--load sustained") == Approx(std::hypot(width("--load burst"), 0.061)));
  CHECK(width("--load sustained --clock-mhz 1200") == Approx(width("--load burst")));
  CHECK(width("--load sustained --mnk 256") == Approx(width("--mnk 256")));
}

TEST_CASE("a sweep says between which sizes it crosses the ridge point of each GPU") {
  const auto crossings = [](const std::vector<Cell>& options) {
    CaseSource cases({options});
    RidgeCrossings found;
    answer_all(cases, [&](const Answer& result) { found.add(result); });
    return found.sentences();
  };
  const auto batching = crossings({{"hw", "a100,h100"}, {"engine", "model"}, {"m", "1:4096:x2"}});
  REQUIRE(batching.size() == 2);
  CHECK_THAT(batching[0], mentions("153 operations") && mentions("m=128 (120) and m=256 (228)"));
  CHECK_THAT(batching[1], mentions("295 operations") && mentions("m=256 (228) and m=512 (410)"));
  // Keys outside the window are not read, so q queries do q x 4,096 / (4,096 + 2 q) operations a byte.
  const auto windowed =
      crossings({{"kernel", "flash_attn"}, {"seq_kv", "64k"}, {"window", "4096"}, {"seq_q", "64:1024:x2"}});
  CHECK_THAT(windowed.at(0), mentions("seq_q=256 (228) and seq_q=512 (410)"));
  CHECK(crossings({{"engine", "model"}, {"m", "1:64:x2"}}).empty());
  CHECK(crossings({{"engine", "model"}, {"m", "256"}, {"hw", "a100,h100"}}).empty());
}

}  // namespace
}  // namespace tilecast
