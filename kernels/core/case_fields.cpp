#include "kernels/core/case_fields.hpp"

#include <nlohmann/json.hpp>

#include "base/errors.hpp"

namespace tilecast {
namespace {

[[noreturn]] void refuse(const std::string& key, const std::string& need) {
  throw InputError("the case's '" + key + "' must be " + need);
}

/// Keeps products of sizes far from overflow. No GPU holds a tensor anywhere near the limit.
void limit_tensor(const std::string& name, double elements) {
  if (elements > 0x1p44) throw InputError(name + " is too large for any GPU's memory");
}

}  // namespace

int CaseFields::number(const std::string& key, std::optional<int> fallback, int least) const {
  if (fallback && !values_.contains(key)) return *fallback;
  return static_cast<int>(count(key, largest, least));
}

Count CaseFields::count(const std::string& key, Count most, Count least) const {
  const auto found = values_.find(key);
  const Count* value = found == values_.end() ? nullptr : std::get_if<Count>(&found->second);
  if (value == nullptr || *value < least || *value > most) {
    refuse(key, "a whole number from " + std::to_string(least) + " to " + std::to_string(most));
  }
  return *value;
}

bool CaseFields::flag(const std::string& key, bool fallback) const {
  const auto found = values_.find(key);
  if (found == values_.end()) return fallback;
  if (found->second != Value(0) && found->second != Value(1)) refuse(key, "0 or 1");
  return found->second == Value(1);
}

std::string CaseFields::text(const std::string& key, const std::optional<std::string>& fallback) const {
  const auto found = values_.find(key);
  if (found == values_.end() && fallback) return *fallback;
  if (found == values_.end() || !std::holds_alternative<std::string>(found->second)) refuse(key, "given as a name");
  return std::get<std::string>(found->second);
}

int CaseFields::choice(const std::string& key, std::initializer_list<std::string_view> names) const {
  const std::string value = text(key, std::string(*names.begin()));
  std::string known;
  for (const std::string_view& option : names) {
    if (option == value) return static_cast<int>(&option - names.begin());
    known += " " + std::string(option);
  }
  refuse(key, "one of" + known);
}

DType CaseFields::dtype(const std::string& key, std::optional<DType> fallback) const {
  if (fallback && !values_.contains(key)) return *fallback;
  const std::string value = text(key);
  std::string known;
  for (const DTypeFacts& type : dtypes) {
    if (type.name == value) return type.type;
    known += " " + std::string(type.name);
  }
  refuse(key, "one of" + known);
}

Conditions CaseFields::conditions() const {
  return {.cache = static_cast<Cache>(choice("cache", {"cold", "warm", "rotating"})),
          .load = static_cast<Load>(choice("load", {"burst", "sustained"})),
          .timer = static_cast<TimerKind>(choice("timer", {"device", "do_bench", "graph"}))};
}

CaseFields read_case_fields(const nlohmann::json& object) {
  if (!object.is_object()) throw InputError("a case must be a JSON object");
  std::map<std::string, CaseFields::Value> values;
  for (const auto& [key, value] : object.items()) {
    if (value.is_number_integer()) {
      values[key] = value.get<Count>();
    } else if (value.is_boolean()) {
      values[key] = Count{value.get<bool>()};
    } else if (!value.is_null()) {
      const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
      if (!text.empty()) values[key] = text;
    }
  }
  return CaseFields(std::move(values));
}

GemmProblem read_gemm_problem(const CaseFields& fields) {
  constexpr std::array layouts{Layout::nt, Layout::nn, Layout::tn, Layout::tt};
  const DType type = fields.dtype("dtype");
  const GemmProblem problem{.dtype = type,
                            .out_dtype = fields.dtype("out_dtype", facts(type).product),
                            .batch = fields.number("batch", 1),
                            .m = fields.number("m"),
                            .n = fields.number("n"),
                            .k = fields.number("k"),
                            .layout = layouts.at(fields.choice("layout", {"nt", "nn", "tn", "tt"}))};
  if (!fields.text("scaling", "").empty() || fields.flag("quantize", false))
    throw InputError("scales and casts are measured only with cublas and triton");
  limit_tensor("A", 1.0 * problem.batch * problem.m * problem.k);
  limit_tensor("B", 1.0 * problem.batch * problem.k * problem.n);
  limit_tensor("C", 1.0 * problem.batch * problem.m * problem.n);
  return problem;
}

AttentionProblem read_attention_problem(const CaseFields& fields) {
  const DType type = fields.dtype("dtype");
  const int heads = fields.number("heads");
  const AttentionProblem problem{.dtype = type,
                                 .out_dtype = fields.dtype("out_dtype", facts(type).product),
                                 .kv_dtype = fields.dtype("kv_dtype", type),
                                 .batch = fields.number("batch", 1),
                                 .heads = heads,
                                 .kv_heads = fields.number("kv_heads", heads),
                                 .seq_q = fields.number("seq_q"),
                                 .seq_kv = fields.number("seq_kv"),
                                 .head_dim = fields.number("head_dim"),
                                 .causal = fields.flag("causal", false),
                                 .window = fields.number("window", 0, 0)};
  if (fields.number("value_dim", static_cast<int>(problem.head_dim)) != problem.head_dim)
    refuse("value_dim", "its head_dim");
  if (fields.flag("latent", false)) refuse("latent", "0");
  if (1.0 * problem.batch * problem.heads * problem.seq_q > CaseFields::largest) {
    refuse("batch x heads x seq_q", "at most " + std::to_string(CaseFields::largest));
  }
  limit_tensor("K", 1.0 * problem.batch * problem.kv_heads * problem.seq_kv * problem.head_dim);
  return problem;
}

}  // namespace tilecast
