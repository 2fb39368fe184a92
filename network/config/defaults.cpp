#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/errors.hpp"
#include "base/input/json.hpp"
#include "base/input/text.hpp"
#include "base/suggest.hpp"
#include "network/config/parts.hpp"

namespace tilecast {
namespace {

/// A published config gives all of these that its type has.
constexpr auto main_sizes = std::to_array<std::string_view>(
    {"num_hidden_layers", "hidden_size", "intermediate_size", "vocab_size", "num_attention_heads", "n_layer", "n_embd",
     "n_head", "num_experts", "num_local_experts", "n_routed_experts", "num_experts_per_tok", "moe_intermediate_size"});

/// Short names such as `head_dim` and `v_head_dim` differ by one letter and mean different things.
int slips_allowed(std::string_view field) {
  return field.size() >= 16 ? 2 : field.size() >= 11 && !field.ends_with("rank") ? 1 : 0;
}

/// A default must not stand in for a value that the user gave under a slightly wrong name.
void refuse_misspelling(const ConfigFields& config, const nlohmann::json& known, std::string_view field) {
  constexpr std::ptrdiff_t most_length_difference = 4;
  for (auto member = config.json().begin(); member != config.json().end(); ++member) {
    const std::string& key = member.key();
    if (std::abs(std::ssize(key) - std::ssize(field)) > most_length_difference || known.contains(lower_case(key)))
      continue;
    if (name_distance(key, field) <= slips_allowed(field))
      throw InputError(fmt::format("unknown field {}; did you mean '{}'?", quote(key), field));
  }
}

}  // namespace

nlohmann::json fields_with_defaults(const ConfigFields& config, const ModelType& type, Transformer& model) {
  nlohmann::json fields = parse_own_json(type.fields);
  const nlohmann::json aliases = parse_own_json(type.aliases);
  std::vector<std::string> assumed;
  for (auto field = fields.begin(); field != fields.end(); ++field) {
    const std::string alias = aliases.value(field.key(), field.key());
    if (const std::string& given = config.has(alias) ? alias : field.key(); config.lists(given)) {
      *field = config[given];
      continue;
    }
    refuse_misspelling(config, fields, field.key());
    if (std::ranges::count(main_sizes, field.key()) > 0) assumed.push_back(field.key() + " " + field->dump());
  }
  if (!assumed.empty()) {
    model.notes.push_back(fmt::format("sizes that it leaves out take transformers' defaults for {}: {}", type.name,
                                      fmt::join(assumed, ", ")));
  }
  return fields;
}

}  // namespace tilecast
