#include "triton/ir/type.hpp"

#include <array>
#include <bit>
#include <charconv>

namespace tilecast::triton {
namespace {

constexpr int most_pointers = 4;
constexpr std::size_t most_dimensions = 32;

struct NamedElement {
  std::string_view start;
  Element element;
  int bits;
};

constexpr auto named_elements = std::to_array<NamedElement>({{"f32", Element::fp32, 32},
                                                             {"bf16", Element::bf16, 16},
                                                             {"f16", Element::fp16, 16},
                                                             {"f64", Element::fp64, 64},
                                                             {"f8E4", Element::fp8_e4m3, 8},
                                                             {"f8E", Element::fp8_e5m2, 8},
                                                             {"index", Element::integer, 64}});

bool skip(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

std::optional<int> take_number(std::string_view& text) {
  int number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(end - text.data());
  return number;
}

bool take_shape(std::string_view& text, std::vector<int>& shape) {
  int bits = 0;
  while (const auto side = take_number(text)) {
    if (*side < 1 || !std::has_single_bit(static_cast<unsigned>(*side)) || !skip(text, "x")) return false;
    bits += std::countr_zero(static_cast<unsigned>(*side));
    shape.push_back(*side);
    if (bits > most_index_bits || shape.size() > most_dimensions) return false;
  }
  return true;
}

bool take_element(std::string_view text, Type& type) {
  for (const auto& [start, element, bits] : named_elements) {
    if (!text.starts_with(start)) continue;
    type.element = element;
    type.element_bits = bits;
    return true;
  }
  if (!skip(text, "i") && !skip(text, "si") && !skip(text, "ui")) return false;
  type.element_bits = take_number(text).value_or(0);
  return type.element_bits > 0 && type.element_bits <= 64 &&
         std::has_single_bit(static_cast<unsigned>(type.element_bits));
}

}  // namespace

Count Type::elements() const {
  Count count = 1;
  for (const int side : shape) count *= side;
  return count;
}

int Type::shift_of(int dimension) const {
  int shift = 0;
  for (int later = dimension + 1; later < rank(); ++later)
    shift += std::countr_zero(static_cast<unsigned>(shape[later]));
  return shift;
}

std::optional<Type> parse_type(std::string_view text) {
  Type type;
  const bool describes = skip(text, "!tt.tensordesc<");
  if ((skip(text, "tensor<") || describes) && !take_shape(text, type.shape)) return std::nullopt;
  while (type.pointers < most_pointers && skip(text, "!tt.ptr<")) ++type.pointers;
  if (!take_element(text, type) || (describes && type.shape.empty())) return std::nullopt;
  if (describes) {
    type.descriptor_rank = type.rank();
    type.shape.clear();
  }
  return type;
}

}  // namespace tilecast::triton
