#include "tests/analysis/network_support.hpp"
#include "tests/support/catch.hpp"

namespace tilecast {
namespace {

const std::string llama_sizes = R"("num_hidden_layers": 4, "hidden_size": 1024, "num_attention_heads": 8,
                                   "intermediate_size": 2048, "vocab_size": 1000)";

std::string small(const std::string& type, const std::string& more = "") {
  return R"({"model_type": ")" + type + "\", " + llama_sizes + (more.empty() ? "" : ", ") + more + "}";
}

const std::string deepseek = R"({"model_type": "deepseek_v3", "num_hidden_layers": 61, "hidden_size": 7168,
    "num_attention_heads": 128, "intermediate_size": 18432, "vocab_size": 129280, "q_lora_rank": 1536,
    "kv_lora_rank": 512, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128, "n_routed_experts": 256,
    "n_shared_experts": 1, "num_experts_per_tok": 8, "moe_intermediate_size": 2048, "first_k_dense_replace": 3})";

TEST_CASE("network: parameters are counted exactly") {
  for (const auto& [name, parameters] : {std::pair{"llama3-8b", 8'030'261'248},
                                         {"llama3-70b", 70'553'706'496},
                                         {"mixtral-8x7b", 46'702'792'704},
                                         {"gpt2-xl", 1'557'611'200},
                                         {"bert-base", 109'482'240},
                                         {"resnet50", 25'557'032}}) {
    CAPTURE(name);
    CHECK(Sized(std::string("preset=") + name).answer.record["parameters"] == Value(Count{parameters}));
  }
  // As PyTorch counts them in the models that these configs build.
  for (const auto& [name, parameters] : {std::pair{"gpt2", Count{124'439'808}},
                                         {"bert_768", 45'723'450},
                                         {"qwen2_3584", 1'789'171'712},
                                         {"qwen3_2560", 691'751'168},
                                         {"qwen3_moe_2048", 1'868'573'184},
                                         {"mixtral_4096", 3'164'688'384},
                                         {"deepseek_7168", 4'077'526'016}}) {
    CAPTURE(name);
    const Sized sized(std::string("config=" TILECAST_SOURCE_DIR "/tests/analysis/networks/") + name + ".json");
    CHECK(sized.answer.record["parameters"] == Value(parameters));
  }
  CHECK(Sized("", deepseek)["parameters"] == Approx(671e9).epsilon(0.001));
}

TEST_CASE("network: the weights are the same whatever the phase and the fusion") {
  const std::string options = GENERATE("phase=decode", "phase=decode fuse=off", "phase=train", "phase=train fuse=off");
  for (const std::string& config : {deepseek, small("qwen3"), small("llama", R"("tie_word_embeddings": true)")}) {
    const Sized sized(options, config);
    CHECK(sized["weight_bytes"] == 2 * sized["parameters"]);
  }
}

TEST_CASE("network: head_dim counts over hidden size by heads, and KV heads replicate when they are fewer than GPUs") {
  const std::string config = R"({"model_type": "mistral", "num_hidden_layers": 40, "hidden_size": 5120, "head_dim": 128,
      "num_attention_heads": 32, "num_key_value_heads": 8, "intermediate_size": 14336, "vocab_size": 131072})";
  const std::string step = "phase=decode batch=4 seq=1000 tp=";
  const double one_head = 2.0 * 40 * 128 * 2 * 4 * 1000;
  const Sized whole(step + "1", config);
  CHECK(whole["parameters"] == 12'247'782'400);
  CHECK(whole.row("qkv")["shape"] == Value("m=4 n=6144 k=5120"));
  CHECK(whole["kv_cache_bytes"] == 8 * one_head);
  CHECK(Sized(step + "4", config)["kv_cache_bytes"] == 2 * one_head);
  CHECK(Sized(step + "8", config)["kv_cache_bytes"] == one_head);
  CHECK(Sized(step + "16", config)["kv_cache_bytes"] == one_head);
  CHECK(Sized(step + "16", config).row("qkv")["shape"] == Value("m=4 n=512 k=5120"));
}

TEST_CASE("network: latent attention caches one short vector for each token, whole on every GPU") {
  const double bytes = 61.0 * (512 + 64) * 2 * 4096;
  CHECK(Sized("phase=decode seq=4096", deepseek)["kv_cache_bytes"] == bytes);
  CHECK(Sized("phase=decode seq=4096 tp=8", deepseek)["kv_cache_bytes"] == bytes);
  CHECK(Sized("phase=decode seq=4096", deepseek).row("attention")["shape"] == Value("1x128/1 heads of 576, 1x4097"));
  CHECK(Sized("phase=train hw=a100", deepseek)["attention_us"] > 0);
  CHECK(Sized("seq=4096", deepseek).row("attention")["shape"] == Value("1x128/128 heads of 192, 4096x4096"));
}

TEST_CASE("network: a window bounds the cache and the attention of the layers that have it") {
  const std::string step = "phase=decode seq=8192";
  const Sized full(step, small("mistral", R"("sliding_window": null)"));
  const Sized windowed(step, small("mistral", R"("sliding_window": 1024)"));
  CHECK(windowed["kv_cache_bytes"] == full["kv_cache_bytes"] / 8);
  CHECK(windowed["attention_us"] < full["attention_us"]);
  const std::string qwen = R"("sliding_window": 1024, "max_window_layers": 2, "use_sliding_window": )";
  CHECK(Sized(step, small("qwen2", qwen + "false"))["kv_cache_bytes"] == full["kv_cache_bytes"]);
  CHECK(Sized(step, small("qwen2", qwen + "true"))["kv_cache_bytes"] == full["kv_cache_bytes"] * (0.5 + 0.5 / 8));
}

TEST_CASE("network: only the listed layers of a Qwen MoE have experts") {
  const Sized sized("", small("qwen2_moe", R"("num_experts": 8, "num_experts_per_tok": 2, "moe_intermediate_size": 256,
      "shared_expert_intermediate_size": 512, "decoder_sparse_step": 2, "mlp_only_layers": [3])"));
  CHECK(figure(sized.row("experts up"), "count") == 1);
  CHECK(figure(sized.row("shared expert up"), "count") == 1);
  CHECK(figure(sized.row("mlp up"), "count") == 3);
}

TEST_CASE("network: a quantised checkpoint sets the types that are not given") {
  const std::string fp8 = small("llama", R"("quantization_config": {"quant_method": "fp8"})");
  const auto types = [](const Sized& sized) {
    return cell_text(sized.answer.record["dtype"]) + " " + cell_text(sized.answer.record["weight_dtype"]);
  };
  CHECK(types(Sized("hw=h100", fp8)) == "fp8 fp8");
  CHECK(types(Sized("hw=a100", fp8)) == "bf16 fp8");
  CHECK(types(Sized("weight_dtype=bf16", fp8)) == "bf16 bf16");
  CHECK(types(Sized("dtype=bf16", fp8)) == "bf16 bf16");
  CHECK(types(Sized("phase=train", fp8)) == "bf16 bf16");
  CHECK(types(Sized("dtype=fp16", small("llama", R"("quantization_config": {"quant_method": "awq", "bits": 4})"))) ==
        "fp16 int4");
  CHECK(types(Sized("weight_dtype=fp8", fp8)) == "fp8 fp8");
  CHECK(types(Sized("dtype=bf16 weight_dtype=fp8", fp8)) == "bf16 fp8");
  CHECK(types(Sized("hw=b200", small("llama", R"("quantization_config": {"quant_method": "mxfp8"})"))) ==
        "mxfp8 mxfp8");
  CHECK_THAT(Sized("dtype=bf16", fp8).answer.warnings.at(0), mentions("add --weight-dtype fp8 to keep them"));
  CHECK(Sized("weight_dtype=bf16", fp8).answer.warnings.empty());
  CHECK(Sized("hw=a100", fp8).answer.warnings.empty());
}

TEST_CASE("network: what a config says, or leaves out, that the sizes may miss gets a warning") {
  const auto awq = [](const std::string& more) {
    return small("llama", R"("quantization_config": {"quant_method": "awq", "bits": 4, )" + more + "}");
  };
  const std::vector<std::pair<std::string, std::string>> configs{
      {deepseek, ""},
      {small("llama", R"("quantization_config": {"quant_method": "new"})"), "quantization_config is not understood"},
      {awq(R"("group_size": 32)"), "not for its group_size of 32"},
      {awq(R"("group_size": 128, "modules_to_not_convert": ["lm_head", "layers.0.mlp.gate"])"), ""},
      {awq(R"("modules_to_not_convert": ["lm_head", "layers.0.mlp.gate_proj"])"), "names 'layers.0.mlp.gate_proj'"},
      {small("llama", R"("architectures": ["LlamaForSequenceClassification"])"), "is sized as a language model"},
      {small("llama", R"("architectures": ["LlamaForCausalLM"])"), ""},
      {small("qwen3"), "num_key_value_heads is left out and taken as 8, where transformers would take 32"},
      {small("mistral"), "sliding_window is left out and taken as none"},
      {small("mistral", R"("sliding_window": null)"), ""}};
  for (const auto& [config, doubt] : configs) {
    CAPTURE(config);
    const std::vector<std::string> doubts = parse_config(config).doubts;
    REQUIRE(doubts.size() == (doubt.empty() ? 0 : 1));
    if (!doubt.empty()) CHECK_THAT(doubts[0], mentions(doubt));
  }
}

TEST_CASE("network: a config is read as people have it") {
  const double parameters = Sized("", small("llama"))["parameters"];
  CHECK(Sized("", "\xEF\xBB\xBF// edited\r\n" + small("llama", R"("head_dim": null)"))["parameters"] == parameters);
  CHECK(Sized("", R"({"architectures": ["LlamaForCausalLM"], )" + llama_sizes + "}")["parameters"] == parameters);

  const Scratch folder;
  const std::string file = folder.write("Tiny-1.5B/config.json", small("llama"));
  CHECK(Sized("config=" + file).answer.record["model"] == Value("Tiny-1.5B"));
  CHECK(Sized("config=" + (folder.folder() / "Tiny-1.5B").string()).answer.record["model"] == Value("Tiny-1.5B"));
}

TEST_CASE("network: a fault in a config is named") {
  CHECK_THROWS_WITH(Sized("", small("mamba")), mentions("model.json: unknown architecture 'mamba'"));
  CHECK_THROWS_WITH(parse_config(R"({"architectures": ["Qwen2VLForConditionalGeneration"]})"),
                    mentions("unknown architecture"));
  CHECK_THROWS_WITH(parse_config("{}"), mentions("'model_type' is missing"));
  CHECK_THROWS_WITH(parse_config("[]"), mentions("a JSON object"));
  CHECK_THROWS_WITH(parse_config(R"({"model_type": "llama", "hidden_size": 64})"),
                    mentions("'num_hidden_layers' is missing"));
  CHECK_THROWS_WITH(parse_config(small("mixtral")), mentions("'num_local_experts' is missing"));
  CHECK_THROWS_WITH(parse_config(small("llama", R"("num_key_value_heads": 3)")),
                    mentions("not a multiple of num_key_value_heads (3)"));
  CHECK_THROWS_WITH(parse_config(small("mixtral", R"("num_local_experts": 2, "num_experts_per_tok": 4)")),
                    mentions("is more than"));
  for (const std::string value : {"0", "-8", "1.5", "1e30", "\"wide\"", "[128]", "true"})
    CHECK_THROWS_WITH(parse_config(small("llama", "\"head_dim\": " + value)), mentions("head_dim: "));
}

}  // namespace
}  // namespace tilecast
