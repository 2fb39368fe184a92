#include <set>
#include <string>
#include <utility>

#include "model/plan/verify.hpp"
#include "ops/conv/windows.hpp"
#include "tests/support/answers.hpp"
#include "tests/support/catch.hpp"

namespace tilecast {
namespace {

TEST_CASE("the covered pixels and the share of padding are those that walking the filter finds") {
  const Count filter = GENERATE(1, 2, 3, 7);
  const Count stride = GENERATE(1, 2, 3);
  const Count pad = GENERATE(0, 1, 3);
  const ConvProblem layer{.batch = 2, .height = 9, .width = 14, .filter = filter, .stride = stride, .pad = pad};
  const ConvShape shape = conv_shape(layer);
  std::set<std::pair<Count, Count>> seen;
  double reads = 0;
  for (Count output = 0; output < shape.height * shape.width; ++output) {
    for (Count tap = 0; tap < filter * filter; ++tap) {
      const Count y = output / shape.width * stride + tap / filter - pad;
      const Count x = output % shape.width * stride + tap % filter - pad;
      if (y < 0 || y >= layer.height || x < 0 || x >= layer.width) continue;
      seen.emplace(y, x);
      ++reads;
    }
  }
  CAPTURE(filter, stride, pad);
  CHECK(covered_pixels(layer) == 2.0 * seen.size());
  CHECK(share_in_the_image(layer) == Approx(reads / (shape.height * shape.width * filter * filter)));
}

TEST_CASE("neighbouring outputs share the pixels under the filter, but images share none") {
  const ConvProblem layer{.batch = 8, .height = 10, .width = 10, .filter = 3, .pad = 0};
  CHECK(pixels_under(layer, 1) == 3 * 3);
  CHECK(pixels_under(layer, 4) == 3 * 6);
  CHECK(pixels_under(layer, 2 * 8) == 4 * 10);
  CHECK(pixels_under(layer, 3 * 8 * 8) == 3 * 10 * 10);
}

TEST_CASE("the plans of our convolutions are well formed, and have all their launches") {
  const std::string impl = GENERATE("direct", "im2col --splits 2", "implicit", "implicit --splits 3");
  const std::string sizes =
      GENERATE("--pad 0", "--in-channels 3 --filter 7 --stride 2", "--in-channels 18 --out-channels 5",
               "--batch 1 --height 2 --width 3 --in-channels 1 --out-channels 1", "--filter 1 --stride 3 --pad 2",
               "--in-channels 4096 --height 4 --width 4");
  const std::string epilogue = GENERATE("none", "bias+maxpool+relu", "bias+maxpool+relu --fuse off");
  CAPTURE(impl, sizes, epilogue);
  const auto planned =
      Planned::of(Question::of("--kernel conv2d --impl " + impl + " " + sizes + " --epilogue " + epilogue));
  REQUIRE(planned);
  const Plan& plan = *planned->plan.facts;
  CHECK_NOTHROW(verify(plan));
  CHECK(plan.launches.size() == planned->plan.launches.size());
  CHECK(plan.flops == planned->plan.flops);
}

}  // namespace
}  // namespace tilecast
