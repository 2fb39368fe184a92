#include "validate/suites/speed.hpp"

#include <fmt/core.h>

#include <array>

#include "model/chain.hpp"
#include "model/options/options.hpp"

namespace tilecast {
namespace {

void add_gemm_races(std::vector<Race>& all) {
  struct Shape {
    std::string_view name;
    Count m, n, k;
  };
  // Three cubes, and Llama 3 8B at 4,096 tokens.
  constexpr std::array shapes{Shape{"2048 cubed", 2048, 2048, 2048}, Shape{"4096 cubed", 4096, 4096, 4096},
                              Shape{"8192 cubed", 8192, 8192, 8192}, Shape{"qkv", 4096, 6144, 4096},
                              Shape{"output", 4096, 4096, 4096},     Shape{"gate and up", 4096, 28672, 4096},
                              Shape{"down", 4096, 4096, 14336}};
  for (const DType type : {DType::bf16, DType::fp8}) {
    for (const auto& [shape, m, n, k] : shapes) {
      const Problem problem{.dtype = type, .m = m, .n = n, .k = k};
      all.push_back(
          {fmt::format("gemm {}", name(type)), std::string(shape), {problem, "wgmma"}, {{problem, "cublas"}}, true});
    }
  }
}

void add_attention_races(std::vector<Race>& all) {
  for (const Count tokens : {4096, 16384}) {
    for (const bool causal : {false, true}) {
      const Problem problem{.kernel = Kernel::flash_attn,
                            .heads = 32,
                            .kv_heads = 32,
                            .seq_q = tokens,
                            .seq_kv = tokens,
                            .head_dim = 128,
                            .causal = causal};
      all.push_back({"attention bf16",
                     fmt::format("{} tokens{}", tokens, causal ? " causal" : ""),
                     {problem, "wgmma"},
                     {{problem, "cudnn"}, {problem, "fa2"}},
                     true});
    }
  }
}

void add_backward_races(std::vector<Race>& all) {
  for (const Count head_dim : {64, 128, 256}) {
    for (const bool causal : {false, true}) {
      const Problem problem{.kernel = Kernel::flash_attn_bwd,
                            .heads = 32,
                            .kv_heads = 32,
                            .seq_q = 4096,
                            .seq_kv = 4096,
                            .head_dim = head_dim,
                            .causal = causal};
      all.push_back({"backward bf16",
                     fmt::format("heads of {}{}", head_dim, causal ? " causal" : ""),
                     {problem, "mma"},
                     {{problem, "cudnn"}, {problem, "fa2"}}});
    }
  }
}

/// Each reads 1 GiB and writes as much, as the device's own copy does.
void add_memory_races(std::vector<Race>& all) {
  constexpr Count elements = Count{1} << 29;
  const Case copy{{.kernel = Kernel::elementwise, .chain = {Op::copy}, .elements = elements}, "torch"};
  for (const Op op : {Op::relu, Op::gelu}) {
    const Problem problem{.kernel = Kernel::elementwise, .chain = {op}, .elements = elements};
    all.push_back({"elementwise bf16", std::string(facts(op).name), {problem, "simt"}, {copy}});
  }
  for (const Kernel kernel : {Kernel::softmax, Kernel::layernorm, Kernel::rmsnorm}) {
    for (const Count cols : {1024, 4096, 16384}) {
      const Problem problem{.kernel = kernel, .rows = elements / cols, .cols = cols};
      all.push_back({fmt::format("{} bf16", name(kernel)), fmt::format("rows of {}", cols), {problem, "simt"}, {copy}});
    }
  }
}

void add_conv_races(std::vector<Race>& all) {
  struct Layer {
    Count channels, side, stride;
  };
  // The 3x3 layers of ResNet-50.
  for (const auto& [channels, side, stride] :
       {Layer{64, 56, 1}, {128, 56, 2}, {128, 28, 1}, {256, 28, 2}, {256, 14, 1}, {512, 14, 2}, {512, 7, 1}}) {
    const Problem problem{.kernel = Kernel::conv2d,
                          .batch = 128,
                          .in_channels = channels,
                          .out_channels = channels,
                          .height = side,
                          .width = side,
                          .filter = 3,
                          .stride = stride};
    all.push_back({"conv2d bf16",
                   fmt::format("{0} channels {1}x{1} stride {2}", channels, side, stride),
                   {problem, "implicit"},
                   {{problem, "cudnn"}}});
  }
}

}  // namespace

std::vector<Race> races() {
  std::vector<Race> all;
  add_gemm_races(all);
  add_attention_races(all);
  add_backward_races(all);
  add_memory_races(all);
  add_conv_races(all);
  return all;
}

}  // namespace tilecast
