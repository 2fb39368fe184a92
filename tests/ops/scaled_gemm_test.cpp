// Scales, casts, groups of narrow weights, and the epilogues of a transformer's MLP.
#include <fmt/core.h>

#include "base/errors.hpp"
#include "ops/options/records.hpp"
#include "tests/support/answers.hpp"
#include "tests/support/catch.hpp"

namespace tilecast {
namespace {

constexpr double square_elements = 4096.0 * 4096;

PricedPlan gemm_plan(const std::string& options) { return Planned::of(Question::of(options)).value().plan; }

TEST_CASE("a scaled or narrow GEMM gets the library that a serving engine would call") {
  CHECK(answer("--dtype fp8").impl == "cublas");
  CHECK(answer("--dtype fp8 --scaling tensor").impl == "cublas");
  CHECK(answer("--dtype fp8 --scaling row").impl == "cutlass");
  CHECK(answer("--dtype fp8 --scaling block").impl == "deepgemm");
  CHECK(answer("--dtype fp8 --scaling block --hw l40s").impl == "triton");
  CHECK(answer("--dtype int8 --scaling row --hw a100").impl == "cutlass");
  CHECK(answer("--dtype nvfp4 --hw b200").impl == "cutlass");
  CHECK(answer("--dtype int8 --scaling block --hw t4").impl == "cutlass");
  CHECK(answer("--dtype fp8 --scaling row --layout nn").impl == "triton");
  CHECK_THAT(reason("--dtype fp8 --scaling row --layout nn --impl cutlass"), mentions("layout nt"));
  CHECK_THAT(reason("--impl deepgemm"), mentions("--scaling block"));
  CHECK_THAT(reason("--impl wgmma --dtype fp8 --scaling row"), mentions("no kernel"));
}

TEST_CASE("the engines' scaled kernels choose a tile by the rows, and never split k") {
  const Schedule few = answer("--dtype fp8 --scaling row --m 8 --n 256 --k 65536").schedule;
  CHECK((few.tile_m == 16 && few.tile_n == 64 && few.splits == 1));
  CHECK(answer("--dtype fp8 --scaling row --m 1024").schedule.tile_m == 128);
  CHECK(answer("--dtype fp8 --scaling block --m 8 --n 256 --k 65536").schedule.splits == 1);
  CHECK(answer("--dtype fp8 --scaling block --m 8 --n 2112").schedule.tile_n == 16);  // one tile for each SM
}

TEST_CASE("a step of a Triton kernel stays within one scale") {
  CHECK(answer("--impl triton --m 16 --dtype fp8 --scaling block").schedule.tile_k <= 128);
  CHECK(answer("--impl triton --m 16 --weight-dtype int4 --group-size 32").schedule.tile_k == 32);
  CHECK(answer("--kernel moe --tokens 16 --weight-dtype int4 --group-size 64").schedule.tile_k == 64);
}

TEST_CASE("scales are read with their operands") {
  CHECK(gemm_plan("--dtype fp8 --scaling block").compulsory_read_bytes == square_elements * (2 + 4.0 / 128));
  CHECK(gemm_plan("--dtype fp8 --scaling row").compulsory_read_bytes == 2 * (square_elements + 4 * 4096));
  CHECK(gemm_plan("--weight-dtype int4 --group-size 32").compulsory_read_bytes == square_elements * (2.5 + 2.0 / 32));
  CHECK(gemm_plan("--weight-dtype int4 --group-size 0").compulsory_read_bytes == 2.5 * square_elements + 4 * 4096);
  CHECK(gemm_plan("--dtype int8 --scaling row").compulsory_write_bytes == 2 * square_elements);
}

TEST_CASE("a cast is a launch before the GEMM, which reads bf16") {
  for (const std::string scaling : {"tensor", "row", "block"}) {
    INFO(scaling);
    const std::string options = "--dtype fp8 --scaling " + scaling;
    const PricedPlan cast = gemm_plan(options + " --quantize on");
    CHECK(cast.facts->launches.front().name == "cast");
    CHECK(cast.facts->launches[cast.main_launch].name == "gemm");
    CHECK(cast.compulsory_read_bytes == Approx(3 * square_elements).epsilon(0.001));
    // 50 MB at about 3 TB/s, of which the GEMM wins a part back by finding A in L2.
    CHECK(answer(options + " --quantize on").time_us - answer(options).time_us == Approx(17).margin(7));
  }
}

TEST_CASE("swiglu halves the results, and add reads a residual of their size") {
  for (const char* impl : {"cublas", "triton", "cutlass", "mma", "triton --splits 2"}) {
    for (const char* fuse : {"on", "off"}) {
      const std::string options = fmt::format("--impl {} --fuse {} --epilogue ", impl, fuse);
      INFO(options);
      CHECK(gemm_plan(options + "swiglu").compulsory_write_bytes == square_elements);
      CHECK(gemm_plan(options + "add").compulsory_read_bytes == 6 * square_elements);
    }
  }
  const auto kernels = [](const char* options) { return gemm_plan(options).launches.size(); };
  CHECK(kernels("--epilogue bias+add") == 1);
  CHECK(kernels("--epilogue gelu+add") == 2);
  CHECK(kernels("--epilogue swiglu") == 2);
  CHECK(kernels("--epilogue bias+swiglu --impl cutlass") == 1);
}

TEST_CASE("scales, casts and gates that make no sense are errors that name the cause") {
  const auto [options, cause] = GENERATE(table<std::string, std::string>({
      {"--weight-dtype int4 --group-size 96", "must divide k (4096)"},
      {"--weight-dtype int4 --group-size 8", "at least 16"},
      {"--group-size 128", "--weight-dtype"},
      {"--weight-dtype mxfp4 --group-size 128", "every 32"},
      {"--weight-dtype mxfp4 --group-size 0", "every 32"},
      {"--dtype int8 --scaling row --out-dtype int32", "cannot be int32"},
      {"--scaling row", "bf16 has no scales"},
      {"--dtype fp8 --scaling rows2", "row"},
      {"--quantize on", "8- or 4-bit"},
      {"--dtype fp8 --quantize on --sparsity 2:4", "sparse"},
      {"--epilogue swiglu --n 4095", "must be even"},
      {"--epilogue swiglu+bias", "must come last"},
      {"--kernel conv2d --epilogue add", "after gemm"},
  }));
  CHECK_THROWS_AS(outcome_of(options), InputError);
  CHECK_THROWS_WITH(outcome_of(options), mentions(cause));
}

TEST_CASE("the command line's scales pass over the rows of a table that cannot have them") {
  const std::vector<Cell> fallbacks{{"scaling", "row"}, {"quantize", "on"}, {"group_size", "64"}};
  const auto record_in = [&](const char* type) {
    return case_record(make_case(std::vector<Cell>{{"dtype", type}}, fallbacks));
  };
  CHECK(cell_text(record_in("fp8")["scaling"]) == "row");
  CHECK(record_in("bf16") == case_record(make_case({})));
  // Where the type does not vary, a forgotten --dtype is not passed over.
  CHECK_THROWS_WITH(lower(make_case({}, fallbacks), Question::of("--hw h100").hardware()),
                    mentions("bf16 has no scales"));
}

}  // namespace
}  // namespace tilecast
