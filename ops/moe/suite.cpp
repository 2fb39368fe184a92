#include <array>

#include "ops/moe/operator.hpp"
#include "ops/suite.hpp"

namespace tilecast {
namespace {

/// Mixtral 8x7B, Qwen1.5-MoE, OLMoE, Qwen3-30B and 235B, and an eighth of DeepSeek-V3's experts.
constexpr std::array published_layers{
    MoeProblem{.hidden = 4096, .intermediate = 14336, .experts = 8, .top_k = 2},
    MoeProblem{.hidden = 2048, .intermediate = 1408, .experts = 60, .top_k = 4},
    MoeProblem{.hidden = 2048, .intermediate = 1024, .experts = 64, .top_k = 8},
    MoeProblem{.hidden = 2048, .intermediate = 768, .experts = 128, .top_k = 8},
    MoeProblem{.hidden = 4096, .intermediate = 1536, .experts = 128, .top_k = 8},
    MoeProblem{.hidden = 7168, .intermediate = 2048, .experts = 32, .top_k = 8},
};

/// One GPU's part of a layer that up to four share.
template <Count Fewest, Count Most, bool Fp8 = false>
MoeProblem served_layer(Random& random) {
  MoeProblem layer = random.pick(published_layers);
  layer.intermediate = round_up(layer.intermediate / random.pick({1, 2, 4}), scaled_block);
  layer.tokens = random.scale_free(Fewest, Most);
  layer.skew = random.pick({0.0, 1.0, 1.2});
  if (Fp8) {
    layer.dtype = DType::fp8;
    layer.scaling = Scaling::block;
  }
  return layer;
}

Extent layer_extent(const MoeProblem& layer) {
  const double rows = 1.0 * layer.tokens * layer.top_k;
  return {12 * rows * layer.hidden * layer.intermediate,
          3.0 * layer.experts * layer.hidden * layer.intermediate + rows * (layer.hidden + 3.0 * layer.intermediate)};
}

std::optional<DrawnSchedule> engine_schedule(const MoeProblem& /*layer*/, Random& /*random*/) {
  return DrawnSchedule{};
}

}  // namespace

std::vector<SuiteFamily> layer_families() {
  return {{ops::moe,
           "triton",
           engine_schedule,
           layer_extent,
           2e12,
           {{"decode", 1, 6, served_layer<1, 256>},
            {"prefill", 0, 6, served_layer<256, 8192>},
            {"fp8", 0, 6, served_layer<1, 8192, true>}}}};
}

}  // namespace tilecast
