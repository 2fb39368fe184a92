#include "analysis/explain/explanation.hpp"
#include "base/errors.hpp"
#include "tests/support/answers.hpp"
#include "tests/support/catch.hpp"

namespace tilecast {
namespace {

Prediction answer_to(const std::string& options) {
  const Outcome outcome = outcome_of(options);
  if (const auto* refusal = std::get_if<Refusal>(&outcome)) FAIL(options << ": " << refusal->reason);
  return std::get<Prediction>(outcome);
}

Prediction conv(const std::string& options) { return answer_to("--kernel conv2d " + options); }

Explanation explanation_of(const std::string& options) {
  const Question question = Question::of(options + " --engine model");
  const Hardware hardware = question.hardware();
  return explain({question.request(), std::get<Prediction>(predict(question.request(), hardware))}, hardware);
}

bool advises(const Explanation& explanation, std::string_view options) {
  return std::ranges::count(explanation.fixes, options, &Fix::options) == 1;
}

constexpr Count default_activations = Count{2} * 64 * 56 * 56 * 64;  // bytes of the images, and of the outputs
constexpr Count default_filters = Count{2} * 64 * 9 * 64;

TEST_CASE("every convolution counts the same operations, from its stride and padding") {
  const std::string impl = "--impl " + GENERATE(as<std::string>(), "cudnn", "direct", "im2col", "implicit");
  CHECK(conv(impl).flops == Count{2} * 64 * 56 * 56 * 64 * 9 * 64);
  CHECK(conv(impl + " --pad 0").flops == Count{2} * 64 * 54 * 54 * 64 * 9 * 64);
  CHECK(conv(impl + " --in-channels 3 --height 224 --width 100 --filter 7 --stride 2").flops ==
        Count{2} * 64 * 112 * 50 * 64 * 49 * 3);
}

TEST_CASE("im2col holds the expanded matrix, and moves it through DRAM twice") {
  const Prediction expanded = conv("--impl im2col");
  const Prediction implicit = conv("--impl implicit");
  CHECK(expanded.workspace_bytes == 9 * default_activations);
  CHECK(expanded.launches == 2);
  CHECK(implicit.workspace_bytes == 0);
  CHECK(implicit.peak_memory_bytes == 2 * default_activations + default_filters);
  CHECK(dram_bytes(expanded) - dram_bytes(implicit) == Approx(2 * expanded.workspace_bytes).epsilon(0.1));
  CHECK(expanded.time_us > 2 * implicit.time_us);

  // Rows of 27 weights are padded to 32, in the filters too.
  CHECK(conv("--impl im2col --in-channels 3").workspace_bytes == 2 * 32 * (64 * 56 * 56 + 64));
}

TEST_CASE("an implicit GEMM reads a pixel from DRAM once and from L2 for each place, and direct keeps it") {
  const Prediction implicit = conv("--impl implicit --tile 128x64x64");
  CHECK(implicit.traffic.dram_read == Approx(default_activations + default_filters).epsilon(0.01));
  constexpr double beside_padding = 166.0 / 168 * 166 / 168;
  CHECK(implicit.traffic.l2_to_sm ==
        Approx(9 * beside_padding * default_activations + implicit.tiles * default_filters).epsilon(1e-12));

  // A patch of 32 pixels has a window of 6x10, less the padding. Each 16 bytes of those take a whole sector.
  const Prediction direct = conv("--impl direct --tile 128x64x8");
  constexpr double windows = default_activations * 60.0 / 32 * 82 / 84 * 68 / 70;
  CHECK(direct.traffic.l2_to_sm == Approx(2 * (windows + direct.tiles * default_filters)).epsilon(1e-12));
  CHECK(direct.bound == "fma");
}

TEST_CASE("the pixels that a stride skips are held but not read") {
  const Prediction answer = conv("--filter 1 --stride 2");
  CHECK(answer.traffic.dram_read == Approx(default_activations / 4).epsilon(0.01));
  CHECK(answer.peak_memory_bytes == Approx(1.25 * default_activations + 2 * 64 * 64));
}

TEST_CASE("cuDNN's 1x1 convolution is cuBLAS's GEMM") {
  CHECK(conv("--filter 1 --out-channels 256").time_us == answer_to("--m 200704 --n 256 --k 64").time_us);
}

TEST_CASE("each unfused operation is a launch that reads and writes the results again") {
  const std::string impl = GENERATE("cublas", "triton", "mma", "wmma", "wgmma");
  const std::string product = "--impl " + impl + " --m 16384 --n 16384 --k 1024";
  const Prediction plain = answer_to(product);
  const Prediction fused = answer_to(product + " --epilogue bias+gelu");
  const Prediction unfused = answer_to(product + " --epilogue bias+gelu --fuse off");
  const Bytes results = 2.0 * 16384 * 16384;
  CHECK(fused.launches == 1);
  CHECK(unfused.launches == 3);
  CHECK(fused.flops == unfused.flops);
  CHECK(fused.peak_memory_bytes == plain.peak_memory_bytes + 2 * 16384);
  CHECK(unfused.peak_memory_bytes == fused.peak_memory_bytes + results);
  CHECK(dram_bytes(unfused) - dram_bytes(plain) == Approx(4 * results).epsilon(0.05));
  CHECK(plain.time_us < fused.time_us);
  CHECK(fused.time_us < unfused.time_us);
}

TEST_CASE("with split-K the summing launch applies the epilogue") {
  const std::string product = "--impl mma --m 512 --n 512 --k 8192 --splits 8";
  const Prediction fused = answer_to(product + " --epilogue bias+gelu");
  const Prediction plain = answer_to(product);
  CHECK(fused.launches == 2);
  CHECK(fused.breakdown.back().time_us > plain.breakdown.back().time_us);
  CHECK(fused.time_us - fused.breakdown.back().time_us == Approx(plain.time_us - plain.breakdown.back().time_us));
}

TEST_CASE("a fused pooling writes a quarter, and computes no odd last line") {
  const std::string impl = "--impl " + GENERATE(as<std::string>(), "direct", "implicit");
  const Prediction pooled = conv(impl + " --epilogue relu+maxpool");
  CHECK(pooled.launches == 1);
  CHECK(pooled.peak_memory_bytes == Approx(1.25 * default_activations + default_filters));
  for (const char* fuse : {" --fuse on", " --fuse off"})
    CHECK(conv(impl + " --epilogue maxpool --height 7 --width 7" + fuse).flops == Count{2} * 64 * 6 * 6 * 64 * 9 * 64);
}

TEST_CASE("what a library cannot fuse is launched apart, with a warning") {
  const Prediction pooled = conv("--epilogue bias+relu+maxpool");
  CHECK(pooled.launches == 2);
  CHECK_THAT(pooled.warnings.at(0), mentions("cudnn cannot fuse maxpool"));
  CHECK(conv("--epilogue bias+relu").warnings.empty());
  CHECK(answer_to("--epilogue relu+bias").launches == 2);
  CHECK(answer_to("--epilogue relu+bias --impl mma").launches == 1);
}

TEST_CASE("a convolution with no output, or a chain that cannot follow, is bad input") {
  CHECK_THROWS_WITH(conv("--height 4 --filter 7 --pad 1"), mentions("7x7 filter is larger than the padded image"));
  CHECK(conv("--height 5 --filter 7 --pad 1").flops == Count{2} * 64 * 52 * 64 * 49 * 64);
  CHECK_THROWS_WITH(conv("--height 1 --epilogue maxpool"), mentions("gives only 1x56"));
  CHECK_THROWS_WITH(conv("--epilogue maxpool+maxpool"), mentions("only one maxpool"));
  CHECK_THROWS_WITH(conv("--height 2G --width 2G"), mentions("output pixels"));
  CHECK_THROWS_WITH(answer_to("--epilogue bias+maxpool"), mentions("only conv2d"));
  CHECK_THROWS_AS(answer_to("--epilogue sin --fuse off"), InputError);
}

TEST_CASE("an explanation names the expansion and the unfused launches, and what would help") {
  const Explanation expanded = explanation_of("--kernel conv2d --impl im2col");
  const auto cause = std::ranges::find(expanded.causes, "expansion", &Cause::name);
  REQUIRE(cause != expanded.causes.end());
  CHECK_THAT(cause->sentence, mentions("231.2 MB, 9 times the images"));

  CHECK(std::ranges::count(expanded.causes, "reuse", &Cause::name) == 0);

  const Explanation stem = explanation_of("--kernel conv2d --in-channels 3 --height 224 --width 224 --filter 7");
  const auto channels = std::ranges::find(stem.causes, "channels", &Cause::name);
  REQUIRE(channels != stem.causes.end());
  CHECK_THAT(channels->sentence, mentions("91% of each sum is zeros"));  // 29 of every 32

  const Explanation unfused = explanation_of("--m 8192 --n 8192 --k 512 --epilogue bias+relu --fuse off");
  CHECK(std::ranges::count(unfused.causes, "unfused", &Cause::name) == 1);
  CHECK(advises(unfused, "--fuse 1"));
  CHECK(advises(explanation_of("--kernel conv2d --impl implicit --in-channels 63"), "--in-channels 64"));
}

}  // namespace
}  // namespace tilecast
