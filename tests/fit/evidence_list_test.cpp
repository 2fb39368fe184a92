#include "analysis/evidence/range.hpp"
#include "fit/evidence.hpp"
#include "model/hardware/spec.hpp"
#include "tests/support/catch.hpp"

namespace tilecast {
namespace {

constexpr std::string_view recordings_folder = TILECAST_SOURCE_DIR "/validate/recorded";

std::vector<KindSample> recorded_table(const std::string& table, const Hardware& hardware) {
  return kind_samples(read_samples(std::string(recordings_folder) + "/" + table + ".csv"), hardware);
}

double in_range_pct(const std::vector<KindSample>& samples, const RangeRules& rules, Evidence spec) {
  const auto inside = std::ranges::count_if(samples, [&](const KindSample& sample) {
    const RangeFactors range = rules.standing(sample.kind, spec).range;
    return range.low <= sample.ratio && sample.ratio <= range.high;
  });
  return 100.0 * inside / samples.size();
}

TEST_CASE("the list of measured kinds is that of today's model and recordings", "[long]") {
  INFO("run build/tilecast-fit --evidence --write, and build again");
  const Kinds& listed = EvidenceList::shipped().kinds;
  const Kinds current = with_recordings(EvidenceList::shipped(),
                                        errors_by_kind(recorded_kind_samples(recordings_folder), recordings_source))
                            .kinds;
  CHECK(current.size() == listed.size());
  for (const auto& [kind, errors] : current) {
    INFO(to_text(kind));
    REQUIRE(listed.contains(kind));
    const KindErrors& stated = listed.at(kind);
    CHECK(stated.cases == errors.cases);
    CHECK(stated.held_out == errors.held_out);
    CHECK(EvidenceList::shipped().credits.contains(stated.source));
    for (std::size_t at = 0; at < errors.ratios.size(); ++at)
      CHECK(stated.ratios[at] == Approx(errors.ratios[at]).margin(0.0015));  // the last digit may round otherwise
  }
}

TEST_CASE("ranges hold about 80% of a draw that they were not made from", "[long]") {
  const Kinds others = errors_by_kind(recorded_kind_samples(recordings_folder, "held_out_suite_41"), recordings_source);
  for (const std::string gpu : {"h100", "h200"}) {
    INFO(gpu);
    const auto samples = recorded_table(gpu + "/held_out_suite_41", load_hardware(gpu));
    CHECK(in_range_pct(samples, RangeRules(others), Evidence::measured) == Approx(80).margin(10));
  }
}

TEST_CASE("the range of a what-if holds an H200 that is stated as a changed H100", "[long]") {
  const std::vector<std::string> datasheet{"dram.bandwidth_gb_s=4800", "l2.size_bytes=60MiB"};
  const Hardware what_if = with_settings(shipped_spec("h100"), datasheet).hardware;
  const auto samples = recorded_table("h200/held_out_suite_41", what_if);
  CHECK(in_range_pct(samples, RangeRules::shipped(), what_if.evidence) >= 80);
}

TEST_CASE("the range holds most recorded windows") {
  auto samples = recorded_table("h100/attention_served", load_hardware("h100"));
  std::erase_if(samples, [](const KindSample& sample) { return sample.kind.mask != "window"; });
  REQUIRE(samples.size() > 50);
  CHECK(in_range_pct(samples, RangeRules::shipped(), Evidence::measured) >= 80);
}

TEST_CASE("a kind's errors are those of its held-out cases, if it has enough") {
  const CaseKind kind{.kernel = "gemm"};
  std::vector<KindSample> samples(100, {kind, 1, false});
  for (int index = 1; index <= 8; ++index) samples.push_back({kind, 1.0 + index, true});
  CHECK(errors_by_kind(samples, "ours").at(kind).ratios == std::array<double, 5>{1, 1, 1, 1, 1});
  samples.push_back({kind, 10, true});
  const KindErrors errors = errors_by_kind(samples, "ours").at(kind);
  CHECK(errors.ratios == std::array<double, 5>{2, 4, 6, 8, 10});
  CHECK((errors.cases == 109 && errors.held_out == 9));
}

TEST_CASE("new recordings replace the old ones, and leave the public tables' kinds") {
  const CaseKind gone{.kernel = "gone"};
  const CaseKind theirs{.kernel = "theirs"};
  const CaseKind both{.kernel = "both"};
  const std::string ours(recordings_source);
  const EvidenceList before{{{"public", "Them"}}, {{gone, {ours}}, {theirs, {"public", 30}}, {both, {"public"}}}};
  const EvidenceList after = with_recordings(before, {{both, {ours}}});
  CHECK_FALSE(after.kinds.contains(gone));
  CHECK(after.kinds.at(theirs).cases == 30);
  CHECK(after.kinds.at(both).source == ours);
  CHECK(after.credits.at("public") == "Them");
}

}  // namespace
}  // namespace tilecast
