// Hugging Face `config.json` files.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "analysis/network/config_doubts.hpp"
#include "analysis/network/config_fields.hpp"
#include "analysis/network/transformer.hpp"
#include "model/errors.hpp"
#include "model/input/json.hpp"
#include "model/input/text.hpp"
#include "model/input/text_file.hpp"

namespace tilecast {
namespace {

using Json = nlohmann::json;

// Far past any real model, and small enough that no count of elements overflows.
constexpr Count max_vocabulary = Count{1} << 24;
constexpr Count max_layers = 4096;
constexpr Count max_top_k = 256;
constexpr std::size_t max_config_bytes = std::size_t{1} << 24;
constexpr int max_config_nesting = 32;

Count size_of_a_head(const Transformer& model, std::string_view hidden, std::string_view heads) {
  if (model.hidden % model.heads == 0) return model.hidden / model.heads;
  throw InputError(fmt::format("{} ({}) is not a multiple of {} ({})", hidden, model.hidden, heads, model.heads));
}

void read_usual_sizes(const ConfigFields& config, Transformer& model) {
  model.hidden = config.required("hidden_size");
  model.layers.resize(config.required("num_hidden_layers", max_layers));
  model.heads = config.required("num_attention_heads");
  model.mlp_width = config.required("intermediate_size");
  model.vocabulary = config.required("vocab_size", max_vocabulary);
}

void read_llama(const ConfigFields& config, Transformer& model) {
  read_usual_sizes(config, model);
  model.kv_heads = config.optional("num_key_value_heads").value_or(model.heads);
  if (model.heads % model.kv_heads != 0) {
    throw InputError(fmt::format("num_attention_heads ({}) is not a multiple of num_key_value_heads ({})", model.heads,
                                 model.kv_heads));
  }
  if (config.has("head_dim") && !model.latent) model.head_dim = config.required("head_dim");
  if (model.head_dim == 0) model.head_dim = size_of_a_head(model, "hidden_size", "num_attention_heads");
  model.positions = config.optional("max_position_embeddings", 1, max_dimension);
  model.tied = config.flag("tie_word_embeddings");
  model.qkv_bias = model.output_bias = config.flag("attention_bias");
  model.mlp_bias = config.flag("mlp_bias");
  model.attention_dropout = config.has("attention_dropout") && !config.is_zero("attention_dropout");
}

/// The layers from `first` on have the window, unless the config lists them.
void read_window(const ConfigFields& config, Count first, Transformer& model) {
  model.window = config.optional("sliding_window", 0, max_dimension).value_or(0);
  const Json& listed = config["layer_types"];
  if (!listed.is_null() && (!listed.is_array() || listed.size() < model.layers.size()))
    config.refuse("layer_types", "a list with an item for each layer");
  for (Count layer = 0; layer < std::ssize(model.layers) && model.window > 0; ++layer)
    model.layers[layer].windowed = listed.is_null() ? layer >= first : listed[layer] == "sliding_attention";
}

void read_mistral(const ConfigFields& config, Transformer& model) {
  read_llama(config, model);
  read_window(config, 0, model);
}

void read_qwen(const ConfigFields& config, Transformer& model) {
  constexpr Count qwen3_head_dim = 128;
  model.head_norms = model.model_type.starts_with("qwen3");
  if (model.model_type == "qwen3") model.head_dim = qwen3_head_dim;
  read_llama(config, model);
  if (!model.head_norms) model.qkv_bias = config.flag("qkv_bias", true);
  if (config.flag("use_sliding_window"))
    read_window(config, config.optional("max_window_layers", 0).value_or(0), model);
}

Experts read_experts(const ConfigFields& config, std::string_view count, std::string_view width) {
  if (!config.has(count) && config.has("num_local_experts")) count = "num_local_experts";
  const Experts experts{config.required(count), config.required("num_experts_per_tok", max_top_k),
                        config.required(width)};
  if (experts.top_k > experts.count)
    throw InputError(fmt::format("num_experts_per_tok ({}) is more than {} ({})", experts.top_k, count, experts.count));
  return experts;
}

void read_mixtral(const ConfigFields& config, Transformer& model) {
  read_mistral(config, model);
  model.experts = read_experts(config, "num_local_experts", "intermediate_size");
  for (LayerKind& layer : model.layers) layer.sparse = true;
}

void read_qwen_moe(const ConfigFields& config, Transformer& model) {
  read_qwen(config, model);
  Experts& experts = model.experts.emplace(read_experts(config, "num_experts", "moe_intermediate_size"));
  if (model.model_type == "qwen2_moe") {
    experts.shared_width = config.required("shared_expert_intermediate_size");
    experts.gated_shared = true;
  }
  const Count step = config.optional("decoder_sparse_step").value_or(1);
  for (Count layer = step - 1; layer < std::ssize(model.layers); layer += step) model.layers[layer].sparse = true;
  const Json& dense = config["mlp_only_layers"];
  if (!dense.is_null() && (!dense.is_array() || !std::ranges::all_of(dense, &Json::is_number_unsigned)))
    config.refuse("mlp_only_layers", "a list of layer numbers");
  for (const Json& layer : dense) {
    if (layer.get<std::size_t>() < model.layers.size()) model.layers[layer.get<std::size_t>()].sparse = false;
  }
}

void read_deepseek(const ConfigFields& config, Transformer& model) {
  model.latent = {config.optional("q_lora_rank"), config.required("kv_lora_rank"), config.required("qk_rope_head_dim"),
                  config.required("v_head_dim")};
  model.head_dim = config.required("qk_nope_head_dim") + model.latent->rotary_dim;
  read_llama(config, model);
  model.kv_heads = model.heads;
  Experts& experts = model.experts.emplace(read_experts(config, "n_routed_experts", "moe_intermediate_size"));
  experts.shared_width = experts.width * config.optional("n_shared_experts", 0).value_or(0);
  experts.grouped = config.optional("n_group").value_or(1) > 1;
  const Count step = config.optional("moe_layer_freq").value_or(1);
  const Count first = round_up(config.optional("first_k_dense_replace", 0).value_or(0), step);
  for (Count layer = first; layer < std::ssize(model.layers); layer += step) model.layers[layer].sparse = true;
}

void read_biased_layers(const ConfigFields& config, std::string_view activation, Transformer& model) {
  model.kv_heads = model.heads;
  model.tied = config.flag("tie_word_embeddings", true);
  model.qkv_bias = model.output_bias = model.mlp_bias = true;
  model.spelled_gelu = activation == "gelu_new" || activation == "gelu_fast";
}

void read_gpt2(const ConfigFields& config, Transformer& model) {
  model.lineage = Lineage::gpt2;
  model.hidden = config.required("n_embd");
  model.layers.resize(config.required("n_layer", max_layers));
  model.heads = config.required("n_head");
  model.head_dim = size_of_a_head(model, "n_embd", "n_head");
  model.mlp_width = config.optional("n_inner").value_or(4 * model.hidden);
  model.vocabulary = config.required("vocab_size", max_vocabulary);
  model.positions = config.required(config.has("n_ctx") && !config.has("n_positions") ? "n_ctx" : "n_positions");
  model.dropout = !config.is_zero("resid_pdrop");
  model.attention_dropout = !config.is_zero("attn_pdrop");
  read_biased_layers(config, config.has("activation_function") ? config.word("activation_function") : "gelu_new",
                     model);
}

void read_bert(const ConfigFields& config, Transformer& model) {
  model.lineage = Lineage::bert;
  read_usual_sizes(config, model);
  model.head_dim = size_of_a_head(model, "hidden_size", "num_attention_heads");
  model.positions = config.required("max_position_embeddings");
  model.token_types = config.optional("type_vocab_size", 0).value_or(2);
  model.causal = config.flag("is_decoder");
  model.dropout = !config.is_zero("hidden_dropout_prob");
  model.attention_dropout = !config.is_zero("attention_probs_dropout_prob");
  const std::string name = config.class_name();
  const bool has_logits = name.ends_with("MaskedLM") || name.ends_with("LMHeadModel") || name.ends_with("PreTraining");
  model.head = has_logits ? Head::masked_token : Head::pooler;
  read_biased_layers(config, config.word("hidden_act"), model);
}

/// A method whose type is not known leaves the model as it was before it was quantised.
void read_quantisation(const Json& json, Transformer& model) {
  if (!json.is_object()) return;
  const ConfigFields config(json);
  const std::string method = lower_case(config.word("quant_method"));
  if (method.ends_with("fp8")) {
    model.quantised = method == "mxfp8" ? DType::mxfp8 : DType::fp8;
    model.quantised_activations = true;
  } else if (method == "mxfp4") {
    model.quantised = DType::mxfp4;
  } else if (config["bits"] == 4 || config["load_in_4bit"] == true) {
    model.quantised = DType::int4;
  } else if (config["bits"] == 8 || config["load_in_8bit"] == true) {
    model.quantised = DType::int8;
  }
}

struct Reader {
  std::string_view model_type;
  std::string_view class_prefix;
  void (*read)(const ConfigFields&, Transformer&);
};

constexpr std::array readers{
    Reader{"llama", "Llama", read_llama},
    Reader{"mistral", "Mistral", read_mistral},
    Reader{"mixtral", "Mixtral", read_mixtral},
    Reader{"qwen2", "Qwen2", read_qwen},
    Reader{"qwen2_moe", "Qwen2Moe", read_qwen_moe},
    Reader{"qwen3", "Qwen3", read_qwen},
    Reader{"qwen3_moe", "Qwen3Moe", read_qwen_moe},
    Reader{"deepseek_v2", "DeepseekV2", read_deepseek},
    Reader{"deepseek_v3", "DeepseekV3", read_deepseek},
    Reader{"gpt2", "GPT2", read_gpt2},
    Reader{"bert", "Bert", read_bert},
};

const Reader& reader_of(const ConfigFields& config) {
  const std::string type = lower_case(config.word("model_type"));
  const std::string name = config.class_name();
  if (type.empty() && name.empty()) throw InputError("the field 'model_type' is missing");
  std::vector<std::string_view> known;
  for (const Reader& reader : readers) {
    const std::string_view rest = std::string_view(name).substr(std::min(reader.class_prefix.size(), name.size()));
    const bool is_its_class =
        name.starts_with(reader.class_prefix) && (rest.starts_with("For") || rest == "Model" || rest == "LMHeadModel");
    if (type.empty() ? is_its_class : type == reader.model_type) return reader;
    known.push_back(reader.model_type);
  }
  throw InputError(
      fmt::format("unknown architecture {}{}; the known ones are {}. Any other network can be given as a table of "
                  "kernels, with --cases",
                  quote(type.empty() ? name : type), type.empty() || name.empty() ? "" : " (" + quote(name) + ")",
                  fmt::join(known, ", ")));
}

void check_widths(const Transformer& model) {
  const Count widest_head =
      model.head_dim + (model.latent ? model.latent->kv_rank + model.latent->value_dim : Count{0});
  if (model.heads * widest_head > max_model_width)
    throw InputError(
        fmt::format("{} heads of size {} pass the limit of {}", model.heads, widest_head, max_model_width));
  if (model.experts && model.experts->shared_width > max_model_width)
    throw InputError(fmt::format("n_shared_experts: their width passes the limit of {}", max_model_width));
}

}  // namespace

Transformer parse_config(std::string_view text) {
  const Json json = parse_json(text, max_config_nesting);
  if (!json.is_object()) throw InputError(R"(a config is a JSON object, such as {"model_type": "llama", ...})");
  const ConfigFields config(json);
  const Reader& reader = reader_of(config);
  Transformer model{.model_type = std::string(reader.model_type)};
  reader.read(config, model);
  check_widths(model);
  read_quantisation(config["quantization_config"], model);
  model.doubts = config_doubts(config, model);
  return model;
}

Transformer load_config(const std::string& path) {
  std::error_code ignored;
  const std::string file =
      std::filesystem::is_directory(path, ignored) ? (std::filesystem::path(path) / "config.json").string() : path;
  const std::string text = read_text_file(file, max_config_bytes);
  try {
    return parse_config(text);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", file, error.what()));
  }
}

}  // namespace tilecast
