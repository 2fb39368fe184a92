// What holds for any launch, on seeded draws.
#include "analysis/evaluate.hpp"
#include "model/cost/price.hpp"
#include "model/plan/json.hpp"
#include "tests/support/seeded.hpp"
#include "tests/triton/predicted.hpp"
#include "triton/launch_file.hpp"

namespace tilecast::triton {
namespace {

TEST_CASE("a kernel that reads each element once reads just those bytes") {
  const auto draw = seeded(16);
  for (int round = 0; round < 40; ++round) {
    const Count programs = draw(200, 5000);
    const Count rows = draw(1, 64);
    const Count step = draw(2, 5);
    KernelLaunch launch =
        toy::tiled_launch(toy::counted_sum(), programs, 64, fmt::format(R"("a": 0, "b": {}, "step": {})", rows, step));
    launch.warps = 1 << draw(0, 3);
    CAPTURE(programs, rows, step, launch.warps);
    const Prediction prediction = predicted(launch, gpu(round % 2 == 0 ? "h100" : "a100"));
    const auto bytes = static_cast<double>(programs * ceil_div(rows, step) * toy::tile_bytes);
    CHECK(prediction.traffic.l2_to_sm == Approx(bytes).epsilon(0.01));
    CHECK(prediction.traffic.dram_read == Approx(bytes).epsilon(0.02));
    CHECK(prediction.traffic.dram_write <= programs * toy::tile_bytes);
  }
}

TEST_CASE("recorded launches keep the laws of any kernel, with any warps and stages") {
  LaunchFile file(TILECAST_SOURCE_DIR "/validate/recorded/h100/launches.jsonl");
  const std::vector<std::string> more_bandwidth{"dram.bandwidth_gb_s=2x"};
  const Hardware faster = with_settings(shipped_spec("h100"), more_bandwidth).hardware;
  const auto draw = seeded(61);
  int answered = 0;
  for (int round = 0; round < 60; ++round) {
    const Count index = draw(0, static_cast<Count>(file.size()) - 1);
    KernelLaunch launch = file.launch(index).launch;
    launch.warps = 1 << draw(1, 3);
    launch.stages = static_cast<int>(draw(1, 4));
    CAPTURE(index + 1, launch.warps, launch.stages);
    const Outcome outcome = predict(case_of(launch), gpu());
    if (std::holds_alternative<Refusal>(outcome)) continue;
    const auto& prediction = std::get<Prediction>(outcome);
    ++answered;
    CHECK(prediction.time_us >= prediction.roofline_us);
    CHECK((prediction.time_low_us <= prediction.time_us && prediction.time_us <= prediction.time_high_us));
    CHECK(predicted(launch, faster).time_us <= 1.01 * prediction.time_us);

    const auto again = std::get<PricedPlan>(price(parse_plan(plan_json(lowered(launch).plan)), gpu()));
    CHECK(evaluate(again, gpu(), {}, Engine::model).time_us == Approx(prediction.time_us));
  }
  CHECK(answered >= 50);
}

}  // namespace
}  // namespace tilecast::triton
