#include "tests/support/catch.hpp"
#include "tests/support/shell.hpp"

TEST_CASE("the text of a chain shows what fusing saves, whichever way it was asked") {
  const auto fusion = [](const std::string& options) {
    const std::string out = run_shell("tilecast predict " + options).out;
    return out.substr(std::min(out.find("\nFusion"), out.size()));
  };
  const std::string pooled = "--kernel conv2d --impl implicit --epilogue bias+relu+maxpool";
  CHECK_THAT(fusion(pooled),
             mentions("--fuse off        4") && mentions("--fuse on         1") && mentions("saved             3"));
  CHECK(fusion(pooled + " --fuse off") == fusion(pooled));
  CHECK_THAT(fusion("--kernel elementwise --impl simt --op sin+square+add"), mentions("saved             2"));
  CHECK(fusion("--kernel elementwise --op add").empty());
  CHECK(fusion("--kernel conv2d").empty());
}

TEST_CASE("a sweep over --fuse has columns for the launches and the bytes") {
  CHECK_THAT(run_shell("tilecast predict --epilogue bias --fuse on,off").out,
             mentions("launches") && mentions("dram_write_bytes"));
}

TEST_CASE("a bad convolution or epilogue exits with status 2 and names the cause") {
  const auto [options, cause] = GENERATE(table<std::string, std::string>(
      {{"--kernel conv2d --height 3 --filter 5 --pad 0", "larger than the padded image"},
       {"--epilogue bias+rleu", "'rleu'"},
       {"--epilogue maxpool", "only conv2d"},
       {"--kernel conv2d --epilogue bias+sin", "takes only bias, relu and gelu"},
       {"--kernel conv2d --impl direct --dtype fp8", "direct takes fp16, bf16 or fp32"},
       {"--kernel conv2d --impl implicit --dtype fp32", "take fp16, bf16 or tf32"},
       {"--impl mma --dtype int8 --epilogue relu", "floating-point accumulators"}}));
  const ShellResult result = run_shell("tilecast predict " + options);
  CHECK(result.status == 2);
  CHECK_THAT(result.err, mentions(cause));
}
