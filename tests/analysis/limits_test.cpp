// What the hardware allows, as laws over random cases on every shipped GPU, with both engines.
#include <algorithm>

#include "analysis/explore/explore.hpp"
#include "tests/support/answers.hpp"
#include "tests/support/catch.hpp"

namespace tilecast {
namespace {

/// Gives `law` random cases that the GPU can run, collectives among them, with their answers.
template <typename Law>
void on_every_gpu(int cases, const Law& law) {
  const Draw draw = seeded(1);
  for (const std::string_view gpu : shipped_spec_names()) {
    for (int answered = 0; answered < cases;) {
      Question question = usual_question(draw, 4096);
      question.hw = gpu;
      question.cells.push_back({"engine", answered % 2 == 0 ? "model" : "sim"});
      INFO(question.command());
      const Outcome outcome = predict(question.request(), question.hardware());
      if (!std::holds_alternative<Prediction>(outcome)) continue;
      law(question.request(), question.hardware(), std::get<Prediction>(outcome));
      ++answered;
    }
  }
}

Prediction limited_answer(std::string_view options) { return std::get<Prediction>(outcome_of(options)); }

TEST_CASE("no range reaches below the roofline, or below an empty launch") {
  int held_up = 0;
  on_every_gpu(120, [&](const Case&, const Hardware& gpu, const Prediction& answer) {
    CHECK(answer.time_low_us >= answer.roofline_us);
    CHECK(answer.time_low_us >= gpu.launch.floor_us);
    CHECK((answer.time_low_us <= answer.time_us && answer.time_us < answer.time_high_us));
    held_up += answer.time_low_us == answer.roofline_us ? 1 : 0;
  });
  CHECK(held_up > 10);
}

TEST_CASE("a clock above the card's is refused, and the card's own beats no datasheet peak") {
  on_every_gpu(20, [](Case request, const Hardware& gpu, const Prediction& unlocked) {
    request.conditions.clock_mhz = gpu.clock.boost_mhz + 1;
    const Outcome above = predict(request, gpu);
    REQUIRE(std::holds_alternative<Refusal>(above));
    CHECK_THAT(std::get<Refusal>(above).reason, mentions("--set clock.boost_mhz="));

    request.conditions.clock_mhz = gpu.clock.boost_mhz;
    CHECK(std::get<Prediction>(predict(request, gpu)).time_low_us >= unlocked.roofline_us);
  });
}

TEST_CASE("a higher clock is a what-if") {
  const Prediction faster = limited_answer("--dtype fp32 --set clock.boost_mhz=3000 --clock-mhz 3000");
  CHECK(faster.clock_mhz == 3000);
  CHECK(faster.time_us < 0.7 * limited_answer("--dtype fp32 --clock-mhz 1980").time_us);
}

TEST_CASE("tensor cores keep to their own highest clock under a lock") {
  CHECK(limited_answer("--clock-mhz 1500").clock_mhz == 1500);
  const Prediction locked = limited_answer("--clock-mhz 1980");
  CHECK(locked.clock_mhz == 1830);
  CHECK_THAT(locked.warnings.at(0), mentions("1830 MHz"));
}

TEST_CASE("explore refuses a clock above the card's") {
  const Question question = Question::of("--impl triton --clock-mhz 2500");
  const Exploration found = explore(question.request(), question.hardware(), {});
  REQUIRE(found.refusal.has_value());
  CHECK_THAT(found.refusal->reason, mentions("1980 MHz"));
}

TEST_CASE("a warm L2 is never slower than a cold one by more than its further write-backs") {
  on_every_gpu(120, [](Case request, const Hardware& gpu, const Prediction&) {
    request.conditions.cache = Cache::cold;
    const auto cold = std::get<Prediction>(predict(request, gpu));
    request.conditions.cache = Cache::warm;
    const auto warm = std::get<Prediction>(predict(request, gpu));
    const Bytes further = std::max(warm.traffic.dram_write - cold.traffic.dram_write, 0.0);
    CHECK(warm.time_us <= 1.02 * cold.time_us + further / (1e3 * gpu.dram.bandwidth_gb_s * gpu.dram.write_achieved));
  });
}

TEST_CASE("a repeated call that fills two fifths of L2 writes nothing back") {
  for (const std::string_view gpu : shipped_spec_names()) {
    for (const char* engine : {"model", "sim"}) {
      const Count rows = shipped_spec(gpu).hardware.l2.size_bytes * 2 / 5 / (Count{2} * 4 * 1024);
      const std::string options = "--kernel softmax --dtype fp32 --cols 1024 --rows " + std::to_string(rows) +
                                  " --hw " + std::string(gpu) + " --engine " + engine;
      INFO(options);
      const Prediction warm = limited_answer(options + " --cache warm");
      CHECK(warm.traffic.dram_write == 0);
      CHECK(warm.time_us <= limited_answer(options).time_us);
    }
  }
}

}  // namespace
}  // namespace tilecast
