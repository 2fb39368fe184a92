#include "ops/fitted/counted.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cassert>

#include "base/input/json.hpp"
#include "base/names.hpp"
#include "model/plan/plan.hpp"

namespace tilecast {

Work CompiledCode::operator()(std::string_view piece, double runs) const {
  const auto found = find_named(pieces, piece, &Piece::name);
  assert(found != pieces.end());
  return {.fma = found->fma * runs, .alu = found->alu * runs, .control = found->control * runs};
}

InstructionCounts InstructionCounts::read(std::string_view text) {
  InstructionCounts counts;
  const auto document = parse_own_json<nlohmann::ordered_json>(text);
  for (const auto& [kernel, pieces] : document.at("kernels").items()) {
    for (const auto& [piece, pipes] : pieces.items())
      counts.kernels[kernel].pieces.push_back({piece, pipes.at(0), pipes.at(1), pipes.at(2)});
  }
  return counts;
}

std::string InstructionCounts::text() const {
  std::vector<std::string> lines;
  for (const auto& [kernel, code] : kernels) {
    std::vector<std::string> pieces;
    pieces.reserve(code.pieces.size());
    for (const Piece& piece : code.pieces)
      pieces.push_back(
          fmt::format(R"(      "{}": [{:.2f}, {:.2f}, {:.2f}])", piece.name, piece.fma, piece.alu, piece.control));
    lines.push_back(fmt::format("    \"{}\": {{\n{}\n    }}", kernel, fmt::join(pieces, ",\n")));
  }
  return fmt::format(R"({{
  "origin": "Nsight Compute's counts of executed instructions, by tilecast-fit --instructions",
  "pipes": ["fma", "alu", "control"],
  "kernels": {{
{}
  }}
}}
)",
                     fmt::join(lines, ",\n"));
}

const CompiledCode& InstructionCounts::operator[](std::string_view kernel) const {
  const auto found = kernels.find(kernel);
  assert(found != kernels.end());
  return found->second;
}

}  // namespace tilecast
