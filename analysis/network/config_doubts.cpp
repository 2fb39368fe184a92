#include "analysis/network/config_doubts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "model/gemm/storage.hpp"
#include "model/input/text.hpp"

namespace tilecast {
namespace {

using Json = nlohmann::json;
using Doubts = std::vector<std::string>;

/// A field for which transformers 5 takes the value of one published model. Whoever leaves it out by hand more likely
/// means the plain form.
struct LibraryDefault {
  std::string_view model_type;
  std::string_view field;
  Count value;
};

constexpr auto library_defaults = std::to_array<LibraryDefault>({
    {"mistral", "num_key_value_heads", 8},
    {"mistral", "sliding_window", 4096},
    {"mixtral", "num_key_value_heads", 8},
    {"qwen2", "num_key_value_heads", 32},
    {"qwen2_moe", "num_key_value_heads", 16},
    {"qwen3", "num_key_value_heads", 32},
    {"qwen3_moe", "num_key_value_heads", 4},
    {"deepseek_v2", "q_lora_rank", 1536},
    {"deepseek_v2", "n_shared_experts", 2},
    {"deepseek_v3", "q_lora_rank", 1536},
    {"deepseek_v3", "n_shared_experts", 1},
    {"deepseek_v3", "first_k_dense_replace", 3},
});

void doubt_left_out_fields(const ConfigFields& config, const Transformer& model, Doubts& doubts) {
  for (const auto& [model_type, field, value] : library_defaults) {
    const bool of_heads = field == "num_key_value_heads";
    if (model_type != model.model_type || config.lists(field) || (of_heads && value == model.kv_heads)) continue;
    doubts.push_back(fmt::format("{} is left out and taken as {}, where transformers would take {}; add the field",
                                 field, of_heads ? std::to_string(model.kv_heads) : "none", value));
  }
}

void doubt_head(const ConfigFields& config, const Transformer& model, Doubts& doubts) {
  const std::string name = config.class_name();
  if (model.head != Head::next_token || name.empty() || name.ends_with("CausalLM") || name.ends_with("HeadModel"))
    return;
  doubts.push_back(fmt::format("{} is sized as a language model, with logits and a KV cache", quote(name)));
}

/// Embeddings, logits, norms and routers are sized unquantised in any case.
bool names_quantised_matrix(const Json& module) {
  if (!module.is_string()) return false;
  const std::string name = lower_case(module.get<std::string>());
  const auto names = [&](std::string_view part) { return name.find(part) != std::string::npos; };
  const bool router = names("router") || (names("gate") && !names("proj"));
  return !router && !names("lm_head") && !names("embed") && !names("norm");
}

void doubt_quantisation(const ConfigFields& config, const Transformer& model, Doubts& doubts) {
  if (!config["quantization_config"].is_object()) return;
  if (!model.quantised) {
    doubts.emplace_back("its quantization_config is not understood; give the type with --weight-dtype");
    return;
  }
  const ConfigFields method(config["quantization_config"]);
  if (model.quantised == DType::int4 && method["group_size"].is_number() && method["group_size"] != int4_group) {
    doubts.push_back(fmt::format("the scales are sized for groups of {} weights, and not for its group_size of {}",
                                 int4_group, method["group_size"].dump()));
  }
  for (const char* field : {"modules_to_not_convert", "llm_int8_skip_modules", "ignored_layers", "ignore"}) {
    const Json& modules = method[field];
    if (!modules.is_array()) continue;
    if (const auto kept = std::ranges::find_if(modules, names_quantised_matrix); kept != modules.end()) {
      doubts.push_back(fmt::format("all the layers' matrices are sized as {}, though {} names {}",
                                   name(*model.quantised), field, quote(kept->get<std::string>())));
    }
  }
}

}  // namespace

std::vector<std::string> config_doubts(const ConfigFields& config, const Transformer& model) {
  Doubts doubts;
  doubt_left_out_fields(config, model, doubts);
  doubt_head(config, model, doubts);
  doubt_quantisation(config, model, doubts);
  return doubts;
}

}  // namespace tilecast
