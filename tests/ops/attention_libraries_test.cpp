// The tiles that the attention libraries are built with, and the GPUs that they run on.
#include <array>

#include "tests/support/answers.hpp"
#include "tests/support/catch.hpp"

namespace tilecast {
namespace {

std::string library_tile(const std::string& options) {
  const Schedule schedule = Planned::of(Question::of(options)).value().plan.schedule;
  return std::to_string(schedule.tile_m.value()) + "x" + std::to_string(schedule.tile_n.value());
}

TEST_CASE("FlashAttention-3's tiles follow the head size, the type and the mask") {
  for (const auto& [head, unmasked, causal, window] : std::vector<std::array<std::string, 4>>{
           {"64", "192x192", "192x128", "192x128"},
           {"64 --value-dim 256", "128x96", "128x96", "128x96"},
           {"96", "192x144", "192x144", "192x128"},
           {"128", "128x176", "128x128", "128x128"},
           {"192 --value-dim 128", "128x128", "128x128", "128x96"},
           {"192", "128x112", "128x112", "128x96"},
           {"256", "128x80", "128x80", "128x64"},
           {"128 --dtype fp8", "128x224", "128x224", "128x224"},
           {"192 --dtype fp8", "128x160", "128x160", "128x160"},
           {"256 --dtype fp8", "128x128", "128x128", "128x64"},
       }) {
    const std::string options = "--kernel flash_attn --impl fa3 --head-dim " + head;
    INFO(options);
    CHECK(library_tile(options) == unmasked);
    CHECK(library_tile(options + " --causal on") == causal);
    CHECK(library_tile(options + " --window 512") == window);
  }
}

TEST_CASE("FlashAttention-2's backward tiles follow the GPU's shared memory") {
  for (const auto& [head, h100, a100, l40s] : std::vector<std::array<std::string, 4>>{
           {"32", "128x128", "128x128", "128x128"},
           {"64", "128x128", "128x128", "64x128"},
           {"96", "64x128", "64x128", "64x128"},
           {"128", "64x128", "64x128", "64x64"},
           {"192", "64x64", "64x64", "64x64"},
           {"256", "64x64", "64x64", "64x32"},
       }) {
    const std::string options = "--kernel flash_attn_bwd --impl fa2 --head-dim " + head;
    INFO(options);
    CHECK(library_tile(options + " --hw h100") == h100);
    CHECK(library_tile(options + " --hw a100") == a100);
    CHECK(library_tile(options + " --hw l40s") == l40s);
  }
  CHECK(answer("--kernel flash_attn_bwd --head-dim 256 --hw a100").shared_bytes == Count{144} * 1024);
}

TEST_CASE("FlashAttention-2 gives a window the tile of unmasked attention") {
  const std::string options = "--kernel flash_attn --impl fa2 --hw l40s --head-dim 128";
  CHECK(library_tile(options) == "128x32");
  CHECK(library_tile(options + " --causal on") == "64x64");
  CHECK(library_tile(options + " --window 512") == "128x32");
}

TEST_CASE("before Ampere the default attention is PyTorch's memory-efficient kernel, and FlashAttention-2 is refused") {
  const std::string gpu = GENERATE("t4", "v100");
  const std::string kernel = GENERATE("flash_attn", "flash_attn_bwd");
  const std::string options = "--hw " + gpu + " --kernel " + kernel;
  for (const char* more : {" --dtype fp16 --head-dim 64", " --dtype fp16 --head-dim 256 --causal on", " --dtype fp32",
                           " --dtype fp16 --head-dim 192 --value-dim 128", " --dtype fp16 --seq-q 1 --kv-heads 8"}) {
    INFO(options + more);
    const Planned planned = Planned::of(Question::of(options + more)).value();
    CHECK(implementation_name(planned.request, planned.hardware) == "efficient");
  }
  const Prediction half = answer(options + " --dtype fp16");
  CHECK(half.unchecked);
  CHECK(half.time_us < answer(options + " --dtype fp32").time_us / 1.5);  // it does use the tensor cores
  for (const char* impl : {"fa2", "cudnn"})
    CHECK_THAT(reason(options + " --dtype fp16 --impl " + impl), mentions("Ampere") && mentions("--impl efficient"));
}

TEST_CASE("the memory-efficient kernel's tile follows the width of the values") {
  const std::string options = "--kernel flash_attn --hw t4 --dtype fp16 --head-dim ";
  CHECK(library_tile(options + "64") == "64x64");
  CHECK(library_tile(options + "128") == "32x128");
  CHECK(library_tile(options + "576 --value-dim 512 --kv-heads 1") == "32x128");
  CHECK_THAT(reason(options + "64 --tile 48x64"), mentions("multiples of 32"));
  CHECK_THAT(reason("--kernel flash_attn --impl efficient --hw a100"), mentions("before Ampere"));
}

}  // namespace
}  // namespace tilecast
