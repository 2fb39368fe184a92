// A whole mixture-of-experts layer.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "ops/grouped_gemm/routing.hpp"
#include "ops/moe/problem.hpp"
#include "tests/support/answers.hpp"
#include "tests/support/catch.hpp"

namespace tilecast {
namespace {

const std::string qwen_layer = "--kernel moe --hidden 2048 --intermediate 768 --experts 128 --top-k 8 ";
constexpr double expert_weights = 3.0 * 2048 * 768;

std::vector<Count> rows_of_experts(Count tokens, Count experts, Count top_k, double skew) {
  return skewed_rows(gate_and_up({.tokens = tokens, .experts = experts, .top_k = top_k, .skew = skew}));
}

TEST_CASE("every routed row has an expert, and no expert gets a token twice") {
  const Count tokens = GENERATE(1, 2, 7, 300, 1'000'000);
  const auto [experts, top_k] = GENERATE(table<Count, Count>({{1, 1}, {8, 2}, {8, 8}, {60, 4}, {4096, 10}}));
  const double skew = GENERATE(0, 0.5, 1, 1.2, most_skew);
  const std::vector<Count> rows = rows_of_experts(tokens, experts, top_k, skew);
  CHECK(std::reduce(rows.begin(), rows.end()) == tokens * top_k);
  CHECK((rows.front() >= 0 && rows.back() <= tokens));
  if (skew == 0) CHECK(rows.back() - rows.front() <= 1);
}

TEST_CASE("with a skew of 1 the experts' rows are spread evenly in the logarithm") {
  const std::vector<Count> rows = rows_of_experts(12'500, 256, 8, 1);  // from 1 to 10,000, a decade in each quarter
  CHECK(1.0 * rows[255] / rows[191] == Approx(10).epsilon(0.02));
  CHECK(1.0 * rows[191] / rows[127] == Approx(10).epsilon(0.05));
}

TEST_CASE("a layer has the engines' launches, with casts where its math is narrow") {
  const auto launches = [](const std::string& options) {
    std::string names;
    const PricedPlan plan = Planned::of(Question::of(qwen_layer + options)).value().plan;
    for (const Launch& launch : plan.facts->launches) names += launch.name + " ";
    return names;
  };
  CHECK(launches("") == "route align sort gate_up swiglu down sum ");
  CHECK(launches("--dtype fp8 --scaling block") == "route align sort cast_in gate_up swiglu cast_gated down sum ");
}

TEST_CASE("a decoding step reads the weights of the experts that it touches, and holds all") {
  const Prediction four = answer(qwen_layer + "--tokens 4 --skew 0");
  CHECK(four.flops == 2 * 32 * expert_weights);
  CHECK(four.traffic.dram_read == Approx(32 * 2 * expert_weights).epsilon(0.02));
  CHECK(four.peak_memory_bytes == Approx(128 * 2 * expert_weights).epsilon(0.01));
  CHECK(four.bound == "dram");
  CHECK(answer(qwen_layer + "--tokens 32 --skew 1.2").traffic.dram_read <=
        answer(qwen_layer + "--tokens 32 --skew 0").traffic.dram_read * 1.01);
  CHECK(answer(qwen_layer + "--tokens 2048 --skew 1.2").tile_efficiency <
        answer(qwen_layer + "--tokens 2048 --skew 0").tile_efficiency);
}

TEST_CASE("a layer runs in every type that its GPU has") {
  for (const std::string gpu : {"t4", "a100", "l40s", "h100", "b200"}) {
    for (const DTypeFacts& type : dtypes) {
      if (type.type == DType::int32) continue;
      const std::string options = fmt::format("--hw {} --dtype {} --engine model ", gpu, type.name);
      INFO(options);
      const bool has_type = std::holds_alternative<Prediction>(outcome_of(options));
      for (const char* tokens : {"--tokens 3", "--tokens 3000"})
        CHECK(std::holds_alternative<Prediction>(outcome_of(qwen_layer + options + tokens)) == has_type);
    }
  }
  CHECK(answer(qwen_layer + "--tokens 16 --weight-dtype int8").time_us <
        0.8 * answer(qwen_layer + "--tokens 16").time_us);
}

TEST_CASE("a layer that cannot be is an error that names the cause") {
  CHECK_THROWS_WITH(outcome_of("--kernel moe --experts 4 --top-k 5"), mentions("top-k (5)"));
  CHECK_THROWS_WITH(outcome_of("--kernel moe --experts 5000"), mentions("limit of 4096"));
  CHECK_THROWS_WITH(outcome_of("--kernel moe --skew -1"), mentions("from 0 to 8"));
  CHECK_THROWS_WITH(outcome_of(qwen_layer + "--weight-dtype int4 --group-size 512"), mentions("intermediate (768)"));
}

}  // namespace
}  // namespace tilecast
