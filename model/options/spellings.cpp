// The names of kernels and element types.
#include <algorithm>
#include <array>

#include "model/errors.hpp"
#include "model/input/text.hpp"
#include "model/options/options.hpp"
#include "model/suggest.hpp"

namespace tilecast {
namespace {

/// In the order of `Kernel`.
constexpr std::array<std::string_view, 14> kernels{
    "gemm",    "flash_attn",  "flash_attn_bwd", "conv2d",     "grouped_gemm", "softmax",        "layernorm",
    "rmsnorm", "elementwise", "transpose",      "all_reduce", "all_gather",   "reduce_scatter", "all_to_all"};

constexpr std::array<std::pair<DType, std::string_view>, 9> dtype_spellings{{
    {DType::fp64, "float64 f64 double"},
    {DType::fp32, "float32 f32 float single"},
    {DType::tf32, "tfloat32 tensorfloat32"},
    {DType::fp16, "float16 f16 half"},
    {DType::bf16, "bfloat16"},
    {DType::fp8, "float8 f8 e4m3 e5m2 fp8_e4m3 fp8_e5m2 float8_e4m3 float8_e4m3fn float8_e5m2 float8e4nv float8e5"},
    {DType::int8, "i8 s8"},
    {DType::int4, "i4 s4"},
    {DType::int32, "i32 s32"},
}};

std::string as_identifier(std::string_view text) {
  std::string word = lower_case(trim(text));
  std::ranges::replace(word, '-', '_');
  return word;
}

}  // namespace

std::span<const std::string_view> kernel_names() { return kernels; }
std::string_view name(Kernel kernel) { return kernels.at(static_cast<std::size_t>(kernel)); }

Kernel parse_kernel(std::string_view text) {
  const auto* found = std::ranges::find(kernels, as_identifier(text));
  if (found == kernels.end()) throw InputError(unknown_name_message("kernel", text, kernels));
  return static_cast<Kernel>(found - kernels.begin());
}

DType parse_dtype(std::string_view text) {
  std::string word = as_identifier(text);
  for (const std::string_view module : {"torch.", "tl.", "np.", "numpy.", "jnp."}) {
    if (word.starts_with(module)) word.erase(0, module.size());
  }
  if (const auto* found = std::ranges::find(dtypes, word, &DTypeFacts::name); found != dtypes.end()) return found->type;
  for (const auto& [type, spellings] : dtype_spellings) {
    if (std::ranges::count(split(spellings, ' '), word) > 0) return type;
  }
  std::array<std::string_view, dtypes.size()> names;
  std::ranges::transform(dtypes, names.begin(), &DTypeFacts::name);
  throw InputError(unknown_name_message("type", text, names));
}

std::string flag_name(std::string_view column) {
  std::string flag = "--" + std::string(column);
  std::ranges::replace(flag, '_', '-');
  return flag;
}

}  // namespace tilecast
