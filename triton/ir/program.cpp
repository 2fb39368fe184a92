#include "triton/ir/program.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/errors.hpp"

namespace tilecast::triton {
namespace {

struct SourcePlace {
  std::string_view file;
  std::string_view line;
};

/// The places that a location names, from the innermost call outwards. Aliases may be cyclic, so `visits` limits them.
void collect_places(const Program& program, std::string_view text, int& visits, std::vector<SourcePlace>& places) {
  for (std::size_t at = 0; at < text.size() && visits > 0; ++at) {
    if (text[at] == '#') {
      const std::string_view alias = text.substr(at, text.find_first_of(" ,()]", at) - at);
      const auto found = program.locations.find(alias);
      if (found != program.locations.end()) collect_places(program, found->second, --visits, places);
    } else if (text[at] == '"') {
      const std::size_t close = text.find('"', at + 1);
      if (close == std::string_view::npos) return;
      if (const std::string_view rest = text.substr(close + 1); rest.starts_with(':'))
        places.push_back(
            {text.substr(at + 1, close - at - 1), rest.substr(1, rest.find_first_not_of("0123456789", 1) - 1)});
      at = close;
    }
  }
}

std::vector<SourcePlace> places_of(const Program& program, std::string_view location) {
  int visits = 200;
  std::vector<SourcePlace> places;
  collect_places(program, location, visits, places);
  return places;
}

std::string_view base_name(std::string_view path) { return path.substr(path.find_last_of("/\\") + 1); }

}  // namespace

OpId Program::loop_around(OpId op) const {
  OpId around = ops[op].parent;
  while (around != none && !is_loop(ops[around].code)) around = ops[around].parent;
  return around;
}

ValueId Program::mask_of(const Op& access) const {
  const std::size_t place = access.code == Opcode::load ? 1 : access.name == "tt.atomic_cas" ? 3 : 2;
  const bool masked = through_pointers(access.code) && place < access.operands.size();
  return masked && type(access.operands[place]).bits() == 1 ? access.operands[place] : none;
}

// A call into Triton's own library counts as the line that makes it.
std::string source_line(const Program& program, const Op& op) {
  const auto places = places_of(program, op.location);
  if (places.empty()) return fmt::format("{}:{}", base_name(program.file), op.line);
  const auto home = places_of(program, program.location);
  const auto own = std::ranges::find(places, home.empty() ? "" : home.front().file, &SourcePlace::file);
  const SourcePlace& place = own == places.end() ? places.back() : *own;
  return fmt::format("{}:{}", base_name(place.file), place.line);
}

void refuse_at(const std::string& file, int line, const std::string& cause) {
  throw InputError(fmt::format("{}:{}: {}", file, line, cause));
}

void link_values(Program& program) {
  for (OpId id = 0; id < program.size(); ++id) {
    const Op& op = program.ops[id];
    for (const auto* used : {&op.operands, &op.yields}) {
      for (const ValueId value : *used) program.values[value].users.push_back(id);
    }
    for (const ValueId value : op.arguments) program.values[value].varies_in = id;
    const OpId around = program.loop_around(id);
    OpId varies_in = touches_memory(op.code) || is_loop(op.code) || op.code == Opcode::dot ? around : none;
    for (const ValueId operand : op.operands) varies_in = std::max(varies_in, program.values[operand].varies_in);
    for (const ValueId value : op.results) program.values[value].varies_in = std::min(varies_in, around);
  }
}

}  // namespace tilecast::triton
