#include "model/chain.hpp"

#include <algorithm>
#include <array>

#include "model/errors.hpp"
#include "model/input/text.hpp"
#include "model/suggest.hpp"

namespace tilecast {
namespace {

/// In the order of `Op`.
constexpr std::array<std::string_view, 7> op_names{"add", "mul", "bias", "relu", "gelu", "silu", "maxpool"};

}  // namespace

Chain parse_chain(std::string_view text) {
  const std::string typed = lower_case(text);
  Chain chain;
  if (typed == "none") return chain;
  for (const std::string_view word : split(typed, '+')) {
    const auto* found = std::ranges::find(op_names, trim(word));
    if (found == op_names.end()) throw InputError(unknown_name_message("operation", trim(word), op_names));
    chain.push_back(static_cast<Op>(found - op_names.begin()));
  }
  return chain;
}

std::string chain_text(const Chain& chain) {
  std::string text;
  for (const Op op : chain) text.append(text.empty() ? "" : "+").append(op_names.at(static_cast<std::size_t>(op)));
  return text.empty() ? "none" : text;
}

}  // namespace tilecast
