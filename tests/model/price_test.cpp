// What the cost layer makes of small plans, against figures worked out from the spec.
#include "model/cost/price.hpp"

#include <cmath>

#include "model/cost/costs.hpp"
#include "model/hardware/mechanisms.hpp"
#include "model/hardware/spec.hpp"
#include "model/plan/builder.hpp"
#include "tests/support/catch.hpp"

namespace tilecast {
namespace {

const Hardware& priced_gpu() {
  static const Hardware hardware = load_hardware("h100");
  return hardware;
}

PricedPlan price_of(const PlanBuilder& builder) { return std::get<PricedPlan>(price(builder.plan(), priced_gpu())); }

/// One block of four warps for each SM, whose loop has one action.
PlanBuilder lone_loop() {
  PlanBuilder builder;
  builder.array("in", "fp32", {132, 64, 1024}).array("out", "fp32", {132, 64, 1024});
  builder.launch("loop", {132}, 64).role("all", 4).loop();
  return builder;
}

/// Of all the actions of a tile's step.
Cycles busy_in_a_step(const PricedPlan& plan, Resource unit) {
  Cycles sum = 0;
  auto cost = plan.main().sm_costs.begin();
  for (const PricedRole& role : plan.main().roles) {
    for (const PricedAction& action : role.actions)
      sum += role.copies * (cost++)->busy[unit] * (action.phase == Phase::loop ? 1 : 0);
  }
  return sum;
}

Cycles step_duration(const PricedPlan& plan) { return plan.main().sm_costs.back().duration; }

TEST_CASE("each kind of instruction keeps its own pipe busy for as long as the spec's rate says") {
  const SmSpec& sm = priced_gpu().sm;
  const auto busy = [](double Work::* kind, Resource unit) {
    return busy_in_a_step(price_of(lone_loop().work(kind, 1000)), unit);
  };
  const double lanes = 1000.0 * 4 * warp_threads;
  CHECK(busy(&Work::special, Resource::special) ==
        Approx(lanes / (sm.special_results_per_clock * sm.special_achieved)));
  CHECK(busy(&Work::fma, Resource::special) == 0);
  CHECK(busy(&Work::fma, Resource::fma) >= 2 * lanes / sm.fp32_flops_per_clock);
  CHECK(busy(&Work::alu, Resource::fma) >= lanes / sm.alu_results_per_clock);
  CHECK(busy(&Work::alu, Resource::fma) > 1.5 * busy(&Work::fma, Resource::fma));
  CHECK(busy(&Work::shuffles, Resource::shared) == Approx(busy(&Work::shared, Resource::shared)));
}

TEST_CASE("a bank conflict multiplies the time in shared memory") {
  const auto busy = [](double wavefronts) {
    return busy_in_a_step(price_of(lone_loop().work(&Work::shared, 100).work(&Work::wavefronts, wavefronts)),
                          Resource::shared);
  };
  CHECK(busy(3200) == Approx(32 * busy(100)));
}

TEST_CASE("a chain of dependent instructions takes their latencies") {
  const auto duration = [](double chains) {
    return step_duration(price_of(lone_loop().work(&Work::fma, 1000).work(&Work::chains, chains)));
  };
  CHECK(duration(1) == Approx(1000 * priced_gpu().sm.latency_cycles).epsilon(0.05));
  CHECK(duration(8) < duration(1));
}

TEST_CASE("a narrow wgmma is bound by the operands that it reads from shared memory, unless A is in registers") {
  const auto plan = [](int n, bool a_in_registers) {
    return price_of(lone_loop()
                        .matrix(MatrixInstruction::wgmma, "bf16", {64, n, 16}, 100)
                        .set(&MatrixWork::a_in_registers, a_in_registers));
  };
  const auto shared_over_matrix = [](const PricedPlan& of) {
    return busy_in_a_step(of, Resource::shared) / busy_in_a_step(of, Resource::matrix);
  };
  CHECK(plan(256, false).flops == Count{2} * 64 * 256 * 16 * 100 * 64 * 132);
  CHECK(shared_over_matrix(plan(256, false)) < 1);
  CHECK(shared_over_matrix(plan(32, false)) > 1);
  CHECK(shared_over_matrix(plan(32, true)) < 1);
}

TEST_CASE("inputs, outputs and what one launch leaves for the next are counted from the boxes") {
  using namespace variables;
  const PlanBuilder::Sizes shape{1024, 1024};
  PlanBuilder builder;
  builder.array("in", "fp32", {2048, 1024}).array("between", "bf16", shape).array("out", "fp32", shape);
  for (const auto& [from, to] : {std::pair{"in", "between"}, {"between", "out"}})
    builder.launch(to, {1024}).role("all").prologue().load(from, {1, 1024}, {x, 0}).store(to, {1, 1024}, {x, 0});
  const PricedPlan plan = price_of(builder);
  CHECK(plan.compulsory_read_bytes == 4 << 20);
  CHECK(plan.unread_bytes == 4 << 20);
  CHECK(plan.workspace_bytes == 2 << 20);
  CHECK(plan.compulsory_write_bytes == 4 << 20);
}

TEST_CASE("arrays of indices and masks have the bytes of their types") {
  using namespace variables;
  for (const auto& [type, bytes] : {std::pair{"int64", 8}, {"int16", 2}, {"bool", 1}}) {
    PlanBuilder builder;
    builder.array("in", type, {1024, 1024}).launch("read", {1024}).role("all").prologue().load("in", {1, 1024}, {x, 0});
    CHECK(price_of(builder).compulsory_read_bytes == bytes << 20);
  }
}

TEST_CASE("a store of scattered words takes many times as long on the link as one of whole lines") {
  using namespace variables;
  const auto on_link = [](const PlanBuilder::Sizes& box, const std::vector<Affine>& at) {
    return busy_in_a_step(price_of(lone_loop().store("out", box, at).set(&Access::width_bytes, 4)),
                          Resource::store_link);
  };
  // A sector and its mask for each word, against an eighth of a sector.
  const double mask = load_hardware("h100").mechanisms->link_header_cost;
  CHECK(on_link({1, 64, 1}, {x, 0, step}) == Approx(8 * (1 + mask) * on_link({1, 1, 64}, {x, step, 0})));
}

TEST_CASE("work beside a loop of FMAs takes its issue slots, though it stands in another action") {
  const auto busy = [](double other_instructions) {
    PlanBuilder builder = lone_loop();
    builder.matrix(MatrixInstruction::fma, "fp32", {1, 1, 1}, 1000).loop().work(&Work::fma, other_instructions);
    return busy_in_a_step(price_of(builder), Resource::matrix);
  };
  CHECK(busy(600) - busy(100) == Approx(500 * load_hardware("h100").mechanisms->issue_cycles).epsilon(0.01));
}

TEST_CASE("loads from rows that are not aligned to sectors wait for L2 more often") {
  using namespace variables;
  const auto latency = [](Count row) {
    PlanBuilder builder;
    builder.array("in", "fp32", {Count{132} * 128, row}).launch("columns", {132}, 64).role("all", 4).loop();
    builder.load("in", {128, 1}, {Affine(Affine::x, 128), step}).set(&Access::width_bytes, 4);
    return price_of(builder).main().sm_costs.back().latency;
  };
  CHECK(latency(65) > 2 * latency(64));
}

TEST_CASE("the reads of a small array crowd a few slices of L2") {
  const auto cost = [](Count elements) {
    PlanBuilder builder;
    builder.array("in", "fp32", {elements}).launch("all", {132}).role("all", 4).prologue();
    builder.load("in", {elements}, {}, AccessInstruction::cp_async);
    return price_of(builder).main().operands.front().request_cost;
  };
  CHECK(cost(512) == Approx(2 * cost(1024)));
  CHECK(cost(1 << 18) == Approx(cost(1 << 19)));
}

/// Tiles of 64 rows, whose steps each copy a line of every row. All the tiles along y read the same rows.
PlanBuilder copying_loop(Count rows, Count along_y) {
  using namespace variables;
  PlanBuilder builder;
  builder.array("in", "fp32", {rows, 1 << 16})
      .launch("copy", {ceil_div(rows, 64), along_y}, 2048)
      .role("all", 4)
      .loop();
  builder.load("in", {64, 32}, {64 * x, 32 * step}, AccessInstruction::cp_async);
  return builder;
}

TEST_CASE("the first masked rows of a copy cost more than the later ones") {
  const auto busy = [](Count rows) { return busy_in_a_step(price_of(copying_loop(rows, 1)), Resource::shared); };
  CHECK(busy(48) > busy(64));
  CHECK(busy(16) - busy(64) == Approx(std::sqrt(3) * (busy(48) - busy(64))));
}

TEST_CASE("tiles that all read the same few lines in a step crowd L2's slices") {
  Hardware unmerged = priced_gpu();
  unmerged.l2.merged_fraction = 0;
  const auto cost = [&](Count rows, Count along_y) {
    return std::get<PricedPlan>(price(copying_loop(rows, along_y).plan(), unmerged)).main().operands[0].request_cost;
  };
  const double hot = priced_gpu().mechanisms->hot_line_cost * (1 - 1.0 / 132) / std::sqrt(64);
  CHECK(cost(64, 132) == Approx((1 + hot) * cost(Count{64} * 132, 1)));
}

TEST_CASE("the most loaded SMs of a partial wave gain less of L2's bandwidth where their blocks bunch") {
  Mechanisms costs;
  costs.tail_room = 0.5;
  const ActionCost cost{
      .mechanisms = &costs, .sms = 100, .bunching = {.of_first_wave = 0.5, .of_tail = 1, .slots = 200}};
  CHECK(cost.l2_sharers({.sharers = 60, .wave = Wave::first, .blocks = 1}) == 60);
  CHECK(cost.l2_sharers({.sharers = 60, .wave = Wave::first, .blocks = 2}) == 80);
  CHECK(cost.l2_sharers({.sharers = 30, .wave = Wave::later, .blocks = 1}) == 60);
  CHECK(cost.l2_sharers({.sharers = 100, .wave = Wave::later, .blocks = 1}) == 150);
  CHECK(cost.l2_sharers({.sharers = 100, .wave = Wave::later, .blocks = 2}) == 100);
}

TEST_CASE("a plan is refused on a GPU that lacks one of its instructions") {
  const auto why = [](const PlanBuilder& builder) {
    return std::get<Refusal>(price(builder.plan(), load_hardware("a100"))).reason;
  };
  CHECK_THAT(why(lone_loop().matrix(MatrixInstruction::wgmma, "bf16", {64, 64, 16})), mentions("wgmma"));
  CHECK_THAT(why(lone_loop().matrix(MatrixInstruction::mma, "fp8", {16, 8, 32})), mentions("fp8"));
  CHECK_THAT(why(lone_loop().load("in", {1, 1, 1024}, {}, AccessInstruction::tma)), mentions("TMA"));
}

}  // namespace
}  // namespace tilecast
