#include <algorithm>

#include "analysis/explain/explanation.hpp"
#include "analysis/explain/judgement.hpp"
#include "analysis/predict.hpp"
#include "base/errors.hpp"
#include "base/input/text.hpp"
#include "model/hardware/spec.hpp"
#include "ops/options/records.hpp"
#include "tests/support/catch.hpp"

using namespace tilecast;

namespace {

using Verdict = Judgement::Verdict;

std::vector<Cell> cells_of(std::string_view options) {
  std::vector<Cell> cells;
  const auto words = split(options, ' ');
  for (std::size_t at = 0; at + 1 < words.size() && words[at].starts_with("--"); at += 2) {
    std::string name(words[at].substr(2));
    std::ranges::replace(name, '-', '_');
    cells.push_back({name, std::string(words[at + 1])});
  }
  return cells;
}

struct Explained {
  Hardware hardware;
  Predicted subject;
  Explanation explanation;

  explicit Explained(std::string_view options, const char* gpu = "h100") : hardware(shipped_spec(gpu).hardware) {
    subject.request = make_case(cells_of(options));
    subject.prediction = std::get<Prediction>(predict(subject.request, hardware));
    explanation = explain(subject, hardware);
  }

  double time_us() const { return subject.prediction.time_us; }

  const Cause* cause(std::string_view name) const {
    const auto found = std::ranges::find(explanation.causes, name, &Cause::name);
    return found == explanation.causes.end() ? nullptr : &*found;
  }

  const Fix* fix(std::string_view words) const {
    const auto found = std::ranges::find_if(
        explanation.fixes, [&](const Fix& each) { return each.advice.find(words) != std::string::npos; });
    return found == explanation.fixes.end() ? nullptr : &*found;
  }

  Judgement judged(double measured_us) const { return judge(measured_us, subject, explanation.fixes, hardware); }
};

}  // namespace

TEST_CASE("a size that breaks both alignment and a wave shows two causes, each with its own cost") {
  const std::string kernel = "--impl triton --tile 256x128x64 --stages 3 --warps 8 ";
  const Explained aligned(kernel + "--m 1792 --n 1792 --k 1792", "a100");
  CHECK(aligned.cause("alignment") == nullptr);

  const Explained both(kernel + "--m 1793 --n 1793 --k 1793", "a100");
  REQUIRE(both.cause("alignment") != nullptr);
  REQUIRE(both.cause("waves") != nullptr);
  CHECK_THAT(both.cause("waves")->sentence, mentions("120 tiles") && mentions("2 waves"));
  CHECK_THAT(both.cause("alignment")->sentence, mentions("3586 bytes"));
  // Together they account for the step from one size to the next.
  CHECK(both.cause("alignment")->cost_us + both.cause("waves")->cost_us ==
        Approx(both.time_us() - aligned.time_us()).epsilon(0.2));
  CHECK_THAT(both.explanation.fixes.front().advice, mentions("pad") && mentions("fill 1 wave"));
}

TEST_CASE("an odd vocabulary is blamed on alignment, and the first fix pads it") {
  const Explained odd("--m 4096 --n 50257 --k 768");
  CHECK(odd.explanation.causes.front().name == "alignment");
  CHECK(odd.fix("pad n to 50304") == &odd.explanation.fixes.front());
  CHECK(odd.explanation.fixes.front().gain_pct > 200);
  CHECK(Explained("--m 4096 --n 50304 --k 768").fix("pad") == nullptr);
}

TEST_CASE("the usual faults get the usual advice") {
  const std::string wide = "--impl triton --tile 128x256x64 --stages 3 --warps 8 ";
  CHECK(Explained(wide + "--m 1536 --n 3072").fix("132 tiles fill 1 wave") != nullptr);
  const Explained unordered(wide + "--n 28672 --group-m 1");
  CHECK(unordered.fix("raise group_m from 1") != nullptr);
  CHECK(unordered.cause("reuse") != nullptr);
  CHECK(Explained(wide + "--m 128 --n 512 --k 32768").fix("split K") != nullptr);
  CHECK(Explained("--dtype fp32").fix("tf32") != nullptr);

  const Explained unsplit("--kernel flash_attn --batch 1 --heads 16 --kv-heads 2 --seq-q 1 --seq-kv 64k --splits 1",
                          "a100");
  CHECK_THAT(unsplit.explanation.limit, mentions("too few tiles"));
  REQUIRE(unsplit.fix("split the keys") != nullptr);
  CHECK(unsplit.fix("split the keys")->gain_pct > 900);
}

TEST_CASE("a library is not told to change what its caller cannot") {
  for (const Fix& fix : Explained("--kernel flash_attn --impl fa2 --seq 900").explanation.fixes) {
    CHECK(fix.kind != Fix::Kind::schedule);
  }
}

TEST_CASE("the roofline's formula gives its figure") {
  // 67.4 MB of inputs and 131 kB of results. A cold L2 keeps the results, and a warm one 50 MiB of anything.
  const auto roofline = [](const std::string& options) {
    const auto formulas = Explained("--m 16 --n 4096 --k 8192 " + options).explanation.formulas;
    return *std::ranges::find(formulas, "roofline", &Formula::name);
  };
  constexpr double inputs = 2.0 * 8192 * (4096 + 16);
  constexpr double results = 2.0 * 16 * 4096;
  const double bytes_per_us = 1e3 * shipped_spec("h100").hardware.dram.bandwidth_gb_s;
  const Formula cold = roofline("--cache cold");
  CHECK_THAT(cold.text, mentions("(67.5 MB - 131.1 kB in L2)"));
  CHECK(cold.time_us == Approx(inputs / bytes_per_us));
  const Formula warm = roofline("--cache warm");
  CHECK_THAT(warm.text, mentions("(67.5 MB - 52.43 MB in L2)"));
  CHECK(warm.time_us == Approx((inputs + results - 50 * 0x1p20) / bytes_per_us));
  CHECK_THAT(roofline("--clock-mhz 1000").text, mentions("/ 540.7 TFLOP/s"));  // 132 SMs of 4,096 a cycle
}

TEST_CASE("an explanation agrees with the predictions behind it") {
  int fixes = 0;
  for (const char* options :
       {"--m 1000 --n 1001 --k 515 --layout tn", "--m 1 --n 1 --k 1", "--m 16 --engine model",
        "--impl mma --m 200 --n 900", "--impl naive --dtype fp32 --m 512 --n 512 --k 512",
        "--impl triton --m 1300 --n 3000 --load sustained", "--dtype fp8 --layout nn --cache warm",
        "--kernel flash_attn --head-dim 64 --causal on --impl fa2", "--kernel flash_attn --impl unfused --seq 512",
        "--kernel flash_attn --seq-q 1 --batch 64 --impl triton"}) {
    CAPTURE(options);
    const Explained each(options);
    const auto& [limit, causes, formulas, found] = each.explanation;
    CHECK(formulas.back().time_us == each.time_us());
    const auto resources = std::span(formulas).first(formulas.size() - 2);
    for (const Formula& formula : resources) CHECK(formula.time_us <= 1.05 * each.time_us());
    if (const std::string_view bound = each.subject.prediction.bound; bound != "latency" && bound != "launch") {
      CHECK(std::ranges::max(resources, {}, &Formula::time_us).name == bound);
    }
    CHECK(std::ranges::is_sorted(found, std::greater{}, &Fix::gain_pct));
    for (const Fix& fix : found) {
      CAPTURE(fix.options);
      ++fixes;
      // A user who adds the options gets the promised time.
      const Prediction again =
          std::get<Prediction>(predict(make_case(cells_of(fix.options), cells_of(options)), each.hardware));
      CHECK(again.time_us == fix.changed.prediction.time_us);
      if (fix.kind != Fix::Kind::size) CHECK(fix.gain_pct == Approx(100 * (each.time_us() / again.time_us - 1)));
    }
  }
  CHECK(fixes > 10);
}

TEST_CASE("a timing is impossible, near the limit, or has headroom") {
  const Explained large("--m 8192 --n 8192 --k 8192");
  const double roofline_us = large.subject.prediction.roofline_us;
  CHECK(large.judged(0.99 * roofline_us).verdict == Verdict::impossible);
  CHECK(large.judged(1.01 * roofline_us).verdict == Verdict::near_limit);
  CHECK(large.judged(large.time_us()).verdict == Verdict::near_limit);
  CHECK(large.judged(2 * large.time_us()).verdict == Verdict::headroom);

  const Explained odd("--m 4096 --n 50257 --k 768");
  CHECK(odd.judged(odd.time_us()).verdict == Verdict::headroom);
  CHECK_THAT(odd.judged(odd.time_us()).reason, mentions("--n 50304"));
}

TEST_CASE("an unchecked prediction says only whether a timing is possible") {
  const Explained windowed("--kernel flash_attn --impl fa3 --seq 8192 --window 1024");
  const Prediction& prediction = windowed.subject.prediction;
  CHECK(windowed.judged(0.99 * prediction.roofline_us).verdict == Verdict::impossible);
  for (const double factor : {1, 10}) CHECK(windowed.judged(factor * prediction.time_us).verdict == Verdict::unchecked);
}

TEST_CASE("an unchecked fix is no reason to see headroom") {
  const Explained large("--m 8192 --n 8192 --k 8192");
  Fix fix{.options = "--impl other", .changed = large.subject};
  Prediction& faster = fix.changed.prediction;
  faster.time_us = faster.time_low_us = faster.time_high_us = large.time_us() / 2;
  const auto verdict = [&] { return judge(large.time_us(), large.subject, {&fix, 1}, large.hardware).verdict; };
  CHECK(verdict() == Verdict::headroom);
  faster.unchecked = true;
  CHECK(verdict() == Verdict::near_limit);
}

TEST_CASE("a time that only a warm L2 allows is impossible when cold, and says so") {
  // 33.6 MB of weights take 10 us from DRAM.
  const Judgement cold = Explained("--m 16").judged(8);
  CHECK(cold.verdict == Verdict::impossible);
  CHECK_THAT(cold.reason, mentions("--cache warm"));
  CHECK(Explained("--m 16 --cache warm").judged(8).verdict != Verdict::impossible);
}

TEST_CASE("a time is read in any usual unit") {
  for (const char* text : {"210us", "210", "210 µs", "0.21ms", "0.21 MS", "2.1e-4s", "210000ns"})
    CHECK(parse_time_us(text) == Approx(210));
  for (const char* text : {"", "us", "fast", "-3us", "0", "nan", "inf", "1e400", "3 min"})
    CHECK_THROWS_AS(parse_time_us(text), InputError);
}
