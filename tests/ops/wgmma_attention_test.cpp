#include <algorithm>
#include <set>
#include <string>

#include "analysis/trace.hpp"
#include "base/input/text.hpp"
#include "ops/attention/wgmma_geometry.hpp"
#include "ops/space.hpp"
#include "tests/support/answers.hpp"
#include "tests/support/catch.hpp"

namespace tilecast {
namespace {

std::string wgmma() { return "--kernel flash_attn --impl wgmma "; }
std::string llama_layer() { return wgmma() + "--batch 1 --heads 32 --seq 4096 --head-dim 128 "; }
std::string usual_attention() { return "--tile-m 128 --tile-n 128 --stages 2 "; }

PricedPlan plan_of(const std::string& options) { return Planned::of(Question::of(options)).value().plan; }

TEST_CASE("wgmma attention says what an older GPU lacks, and names mma for what it cannot take") {
  CHECK_THAT(reason(llama_layer() + "--hw a100"), mentions("Hopper's warpgroup instruction and TMA"));
  for (const char* option : {"--splits 4", "--tile-m 32", "--tile-n 32", "--tma off"}) {
    INFO(option);
    CHECK_THAT(reason(llama_layer() + option), mentions("the mma kernel"));
  }
  CHECK_THAT(reason(wgmma() + "--head-dim 100"), mentions("64 or 128"));
  CHECK_THAT(reason(llama_layer() + "--tile-m 192 --tile-n 160"), mentions("registers"));
  CHECK_THAT(reason(llama_layer() + "--tile-m 128 --warps 8"), mentions("4 more with specialize"));
  CHECK_THAT(reason(llama_layer() + "--tile-m 128 --tile-n 128 --stages 3"), mentions("--stages 2"));
}

TEST_CASE("a wgmma attention block has two slots of queries, its stages, and a warpgroup that loads") {
  const BlockResources block = plan_of(llama_layer() + usual_attention()).main().block;
  CHECK(block.shared_bytes == (2 + 2 * 2) * 32 * 1024 + 256);
  CHECK(block.threads == 384);
  CHECK(block.registers == 168);
  CHECK(plan_of(llama_layer() + usual_attention() + "--specialize off").main().block.threads == 256);
}

TEST_CASE("the registers that warpgroups trade are those that the block was launched with") {
  for (const int tile_m : {64, 128, 192}) {
    const auto block = wgmma_attention_geometry({.head_dim = 128}, {.tile_m = tile_m});
    CHECK(block.groups * block.group_registers + block.producer_registers ==
          (block.groups + 1) * block.launch_registers);
  }
}

TEST_CASE("a section's causal tiles start longest first, across its heads") {
  const TileGrid grid =
      plan_of(llama_layer() + usual_attention() + "--causal on --kv-heads 8 --cluster 1x1").main().grid;
  const auto steps = [&](Count tile) { return grid.steps_of(grid.position(tile)).count; };
  constexpr Count section_tiles = 256;  // two KV heads of four query heads, with 32 tiles each
  REQUIRE(grid.tiles() == 4 * section_tiles);
  for (Count tile = 0; tile < grid.tiles(); ++tile) CHECK(steps(tile) == 32 - tile % section_tiles / 8);
  const TilePattern pattern = classify(grid);
  CHECK(pattern.period == section_tiles);
  CHECK(pattern.mean_steps == Approx(16.5).epsilon(0.01));
}

TEST_CASE("a cluster reads each key once for both blocks, and its shorter tile runs as long as the other") {
  const double queries = 32.0 * 4096 * 128 * 2;
  CHECK(answer(llama_layer() + usual_attention() + "--cluster 1x1").traffic.l2_to_sm ==
        Approx(queries + 32 * 2 * queries));
  CHECK(answer(llama_layer() + usual_attention() + "--cluster 2x1").traffic.l2_to_sm ==
        Approx(queries + 16 * 2 * queries));
  CHECK(classify(plan_of(llama_layer() + usual_attention() + "--cluster 2x1 --causal on").main().grid).mean_steps ==
        Approx(17).epsilon(0.01));
}

TEST_CASE("fp8 attention first transposes the values into a workspace") {
  const Prediction fp8 = answer(llama_layer() + "--dtype fp8");
  CHECK(fp8.launches == 2);
  CHECK(fp8.workspace_bytes == 32.0 * 4096 * 128);
  CHECK(fp8.time_us < answer(llama_layer()).time_us);
}

TEST_CASE("specialisation and persistence each save attention time, in both engines") {
  const std::string all_on = llama_layer() + usual_attention() + "--cluster 1x1 --engine " + GENERATE("sim", "model");
  for (const char* option : {" --specialize off", " --persistent off"}) {
    INFO(option);
    CHECK(answer(all_on + option).time_us > answer(all_on).time_us);
  }
}

TEST_CASE("the timeline shows the softmax under the matmuls, and a store under the next tile") {
  using Lane = Timeline::Lane;
  const Question question =
      Question::of(wgmma() + usual_attention() + "--batch 1 --heads 66 --seq 1024 --head-dim 128");
  const Timeline timeline = trace(question.request(), question.hardware());
  const std::vector<Timeline::Slice>& slices = timeline.tracks.at(1).slices;
  const auto hidden_share = [&](Lane lane) {
    double all = 0;
    double hidden = 0;
    for (const Timeline::Slice& slice : slices) {
      if (slice.lane != lane) continue;
      const double middle_us = (slice.start_us + slice.end_us) / 2;
      ++all;
      hidden += std::ranges::any_of(slices, [&](const Timeline::Slice& other) {
        return other.lane == Lane::tensor && other.start_us <= middle_us && middle_us <= other.end_us;
      });
    }
    return hidden / all;
  };
  CHECK(std::ranges::count(slices, Lane::softmax, &Timeline::Slice::lane) == Count{4} * 8 * 2);  // tiles, steps, groups
  CHECK(hidden_share(Lane::softmax) > 0.9);
  CHECK(hidden_share(Lane::store) > 0.5);
}

TEST_CASE("the default wgmma attention schedule is the fastest of its space") {
  const std::string shape = GENERATE("--seq 4096 --causal on", "--seq 197 --batch 32 --head-dim 64",
                                     "--seq-q 1 --seq-kv 2048 --batch 64 --kv-heads 8", "--seq 3000 --dtype fp8");
  const Question question = Question::of(wgmma() + "--engine model " + shape);
  const Hardware hardware = question.hardware();
  Case request = question.request();
  const double default_us = std::get<Prediction>(predict(request, hardware)).time_us;
  const ScheduleSpace space = schedule_space(request, hardware);
  std::set<double> times_us;
  for (Count index = 0; index < static_cast<Count>(space.size()); ++index) {
    request.schedule = space.at(index);
    if (!space.why_pointless(request.schedule).empty()) continue;
    const Outcome outcome = predict(request, hardware);
    if (const auto* prediction = std::get_if<Prediction>(&outcome)) times_us.insert(prediction->time_us);
  }
  REQUIRE(times_us.size() >= 5);
  CHECK(default_us == Approx(*times_us.begin()));
}

}  // namespace
}  // namespace tilecast
