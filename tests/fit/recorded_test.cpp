#include <cmath>
#include <tuple>

#include "analysis/predict.hpp"
#include "fit/samples.hpp"
#include "model/hardware/spec.hpp"
#include "ops/attention/problem.hpp"
#include "tests/support/catch.hpp"

using namespace tilecast;

namespace {

struct Errors {
  int rows = 0;
  double time_pct = 0;
  double dram_read_pct = 0;
  double in_range_pct = 0;
};

/// Mean errors over a recorded table, or over its rows of one implementation. Backward passes count apart.
Errors errors_of(const std::string& gpu, const std::string& table, const std::string& impl = "",
                 Engine engine = Engine::sim, bool backward = false) {
  const Hardware hardware = load_hardware(gpu);
  Errors sum;
  const std::string path = TILECAST_SOURCE_DIR "/validate/recorded/" + gpu + "/" + table + ".csv";
  for (Sample sample : read_samples(path)) {
    if (!impl.empty() && sample.request.impl != impl) continue;
    if ((sample.request.problem.kernel == ops::flash_attn_bwd) != backward) continue;
    sample.request.engine = engine;
    const auto answer = std::get<Prediction>(predict(sample.request, hardware));
    ++sum.rows;
    if (sample.dram_read_bytes) sum.dram_read_pct += std::abs(answer.traffic.dram_read / *sample.dram_read_bytes - 1);
    if (!sample.time_us) continue;
    sum.time_pct += std::abs(answer.time_us / *sample.time_us - 1);
    sum.in_range_pct += sample.time_us >= answer.time_low_us && sample.time_us <= answer.time_high_us ? 1 : 0;
  }
  REQUIRE(sum.rows >= 20);
  return {sum.rows, 100 * sum.time_pct / sum.rows, 100 * sum.dram_read_pct / sum.rows,
          100 * sum.in_range_pct / sum.rows};
}

using Limit = std::pair<const char*, double>;

}  // namespace

TEST_CASE("both engines predict the recorded times of libraries", "[long]") {
  for (const auto& [table, limit_pct] : {Limit{"gemm", 5.4},
                                         {"gemm_picks", 6.2},
                                         {"gemm_fp64", 6.5},
                                         {"gemm_sparse", 7},
                                         {"gemm_tiles", 4.8},
                                         {"gemm_waves", 3},
                                         {"gemm_sustained", 4},
                                         {"attention_fa2", 3.9},
                                         {"attention_cudnn", 3.9},
                                         {"attention_served", 4.6},
                                         {"attention_softcap", 6.5},
                                         {"attention_tiles", 5.3}}) {
    INFO(table);
    CHECK(errors_of("h100", table).time_pct < limit_pct);
    CHECK(errors_of("h100", table, "", Engine::model).time_pct < limit_pct);
  }
}

TEST_CASE("both engines predict the recorded backward passes of attention", "[long]") {
  const auto [engine, slack_pct] = GENERATE(std::pair{Engine::sim, 0.0}, std::pair{Engine::model, 0.8});
  for (const auto& [table, impl, limit_pct] : {std::tuple{"attention_fa2", "fa2", 3.6},
                                               {"attention_cudnn", "cudnn", 4.1},
                                               {"backward_libraries", "fa2", 3.4},
                                               {"backward_libraries", "cudnn", 4.5},
                                               {"held_out_backward_suite_21", "mma", 5.0},
                                               {"held_out_backward_suite_21", "unfused", 5.2}}) {
    INFO(table << ' ' << impl);
    CHECK(errors_of("h100", table, impl, engine, true).time_pct < limit_pct + slack_pct);
  }
}

TEST_CASE("both engines predict the recorded memory-bound kernels", "[long]") {
  for (const auto& [table, limit_pct] : {Limit{"elementwise", 3},
                                         {"rowwise", 4.8},
                                         {"elementwise_chains", 5.2},
                                         {"rowwise_lengths", 5.3},
                                         {"own_elementwise", 3.8},
                                         {"own_rowwise", 5.8},
                                         {"own_transpose", 6.1},
                                         {"held_out_memory", 6.5},
                                         {"held_out_memory_pairs", 4.5}}) {
    INFO(table);
    CHECK(errors_of("h100", table).time_pct < limit_pct);
    CHECK(errors_of("h100", table, "", Engine::model).time_pct < limit_pct);
  }
  CHECK(errors_of("h100", "traffic_memory").dram_read_pct < 1.5);
}

TEST_CASE("the recorded reads from DRAM are predicted") {
  for (const auto& [table, limit_pct] : {Limit{"traffic_gemm", 5}, {"traffic_reuse", 7}, {"traffic_attention", 5.5}}) {
    INFO(table);
    CHECK(errors_of("h100", table).dram_read_pct < limit_pct);
  }
}

TEST_CASE("our own kernels are predicted on a draw that no fit has seen", "[long]") {
  for (const auto& [impl, limit_pct] : {Limit{"naive", 8}, {"simt", 6}, {"wmma", 8}, {"mma", 7}, {"unfused", 6.5}}) {
    INFO(impl);
    const Errors errors = errors_of("h100", "held_out_suite_9", impl);
    CHECK(errors.rows >= 100);
    CHECK(errors.time_pct < limit_pct);
  }
}

TEST_CASE("wgmma attention is predicted within 6% on a draw that no fit has seen") {
  const Errors errors = errors_of("h100", "held_out_attention_wgmma");
  CHECK(errors.rows >= 100);
  CHECK(errors.time_pct < 6);
}

TEST_CASE("the wgmma GEMM is predicted on shapes that no fit has seen") {
  CHECK(errors_of("h100", "held_out_wgmma_gemm_picks").time_pct < 4.3);
  CHECK(errors_of("h100", "held_out_wgmma_gemm_suite_9").time_pct < 5.1);
}

TEST_CASE("microbenchmarks are enough to predict an H200, and the ranges hold about 80% on both cards", "[long]") {
  const Errors h100 = errors_of("h100", "held_out_suite_9");
  const Errors h200 = errors_of("h200", "held_out_suite_9");
  CHECK(h100.time_pct < 6.5);
  CHECK(h200.time_pct < 1.2 * h100.time_pct);
  CHECK(h100.in_range_pct == Approx(80).margin(10));
  CHECK(h200.in_range_pct == Approx(80).margin(10));
}

TEST_CASE("the whole suite is predicted on both cards", "[long]") {
  for (const auto& [gpu, limit_pct] : {Limit{"h100", 6.6}, {"h200", 7.4}}) {
    INFO(gpu);
    CHECK(errors_of(gpu, "held_out_suite_41").time_pct < limit_pct);
    CHECK(errors_of(gpu, "held_out_suite_41", "", Engine::sim, true).time_pct < 5.5);
  }
}

TEST_CASE("cuSPARSELt and Triton are predicted on random shapes, types and schedules that no fit has seen") {
  CHECK(errors_of("h100", "held_out_library_suites", "cusparselt").time_pct < 7);
  CHECK(errors_of("h100", "held_out_library_suites", "triton").time_pct < 7.5);
}

TEST_CASE("both engines predict the recorded grouped GEMMs, and attention with narrower values") {
  for (const auto& [table, limit_pct] : {Limit{"grouped_gemm", 6}, {"attention_latent", 6}}) {
    INFO(table);
    CHECK(errors_of("h100", table).time_pct < limit_pct);
    CHECK(errors_of("h100", table, "", Engine::model).time_pct < limit_pct);
  }
}
