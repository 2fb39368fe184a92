#include "kernels/core/element.hpp"

#include <array>
#include <string>

#include "model/errors.hpp"

namespace tilecast {
namespace {

struct Format {
  std::string_view name;
  int bytes;
};

// In the order of the enumeration.
constexpr std::array<Format, 8> formats{
    {{"fp64", 8}, {"fp32", 4}, {"tf32", 4}, {"fp16", 2}, {"bf16", 2}, {"fp8", 1}, {"int8", 1}, {"int32", 4}}};

}  // namespace

Element parse_element(std::string_view name) {
  std::string known;
  for (std::size_t i = 0; i < formats.size(); ++i) {
    if (formats[i].name == name) return static_cast<Element>(i);
    known += (i == 0 ? "" : ", ") + std::string(formats[i].name);
  }
  throw InputError("the runner has no type '" + std::string(name) + "': use one of " + known);
}

std::string_view element_name(Element element) { return formats.at(static_cast<std::size_t>(element)).name; }

int element_bytes(Element element) { return formats.at(static_cast<std::size_t>(element)).bytes; }

}  // namespace tilecast
