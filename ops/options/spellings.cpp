// The names of kernels and element types, and other values as people write them.
#include "ops/options/spellings.hpp"

#include <algorithm>
#include <array>

#include "base/errors.hpp"
#include "base/input/text.hpp"
#include "base/suggest.hpp"
#include "ops/operator.hpp"
#include "ops/options/options.hpp"

namespace tilecast {
namespace {

constexpr std::array<std::pair<DType, std::string_view>, 9> dtype_spellings{{
    {DType::fp64, "float64 f64 double"},
    {DType::fp32, "float32 f32 float single"},
    {DType::tf32, "tfloat32 tensorfloat32 tfloat32_t"},
    {DType::fp16, "float16 f16 half __half half_t"},
    {DType::bf16, "bfloat16 __nv_bfloat16 bfloat16_t"},
    {DType::fp8,
     "float8 f8 e4m3 e5m2 fp8_e4m3 fp8_e5m2 float8_e4m3 float8_e4m3fn float8_e5m2 float8e4nv float8e5 "
     "fe4m3 fe5m2 __nv_fp8_e4m3 __nv_fp8_e5m2 float_e4m3_t float_e5m2_t"},
    {DType::int8, "i8 s8 int8_t"},
    {DType::int4, "i4 s4"},
    {DType::int32, "i32 s32 int32_t"},
}};

std::string as_identifier(std::string_view text) {
  std::string word = lower_case(trim(text));
  std::ranges::replace(word, '-', '_');
  return word;
}

}  // namespace

std::span<const std::string_view> kernel_names() {
  static const std::vector<std::string_view> names = [] {
    std::vector<std::string_view> all;
    for (const Operator& each : operators()) all.push_back(each.kernel().name);
    return all;
  }();
  return names;
}

std::string_view name(Algorithm algorithm) {
  constexpr std::array<std::string_view, 6> names{"ring", "tree", "in_switch", "direct", "one_shot", "two_shot"};
  return names.at(static_cast<std::size_t>(algorithm));
}

std::string_view name(Protocol protocol) {
  constexpr std::array<std::string_view, 3> names{"ll", "ll128", "simple"};
  return names.at(static_cast<std::size_t>(protocol));
}

Kernel parse_kernel(std::string_view text) {
  if (const auto exact = std::ranges::find(kernel_names(), text); exact != kernel_names().end()) return {*exact};
  const std::string word = bare_name(trim(text));
  for (const Operator& each : operators()) {
    const bool is_spelling = !word.empty() && std::ranges::count(split(each.spellings, ' '), word) > 0;
    if (is_spelling || bare_name(each.kernel().name) == word) return each.kernel();
  }
  throw InputError(unknown_name_message("kernel", text, kernel_names()));
}

DType parse_dtype(std::string_view text) {
  std::string word = as_identifier(text);
  for (const std::string_view module : {"torch.", "tl.", "np.", "numpy.", "jnp.", "cutlass::"}) {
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

bool parse_sparsity(std::string_view text) {
  constexpr std::array<std::string_view, 2> names{"none", "2:4"};
  std::string word = bare_name(trim(text));
  if (word == "none" || word == "dense") return false;
  // A spreadsheet takes 2:4 for a time of day, and saves it as one.
  if (word.starts_with('0')) word.erase(0, 1);
  if (std::ranges::count(split("2:4 2/4 2of4 2:04 2:04:00 2:04am 2:04:00am", ' '), word) > 0) return true;
  throw InputError(unknown_name_message("sparsity", text, names));
}

std::string square_side(std::string_view text) {
  const bool is_pair = (text.starts_with('(') && text.ends_with(')')) || (text.starts_with('[') && text.ends_with(']'));
  const std::string typed = lower_case(is_pair ? text.substr(1, text.size() - 2) : text);
  const auto sides = split(typed, is_pair ? ',' : 'x');
  if (sides.size() != 2) return std::string(text);
  if (sides[0] != sides[1]) throw InputError(quote(text) + " differs between height and width, which is not modelled");
  return std::string(sides[0]);
}

std::string flag_name(std::string_view column) {
  std::string flag = "--" + std::string(column);
  std::ranges::replace(flag, '_', '-');
  return flag;
}

}  // namespace tilecast
