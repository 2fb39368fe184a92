// The builder, the rules of `verify`, and plans as JSON.
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/input/text.hpp"
#include "base/units.hpp"
#include "model/plan/builder.hpp"
#include "model/plan/json.hpp"
#include "model/plan/json/expression.hpp"
#include "model/plan/verify.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/shell.hpp"

namespace tilecast {
namespace {

std::string sample_plan(const std::string& name) {
  return file_contents(TILECAST_SOURCE_DIR "/tests/fuzz/corpus/plan/taken-" + name);
}

/// A sample with members set, each given as `pointer=JSON`. `L` stands for the launch, and `R` for its roles.
std::string edited_plan(const std::string& name, std::string_view edits) {
  auto document = nlohmann::json::parse(sample_plan(name));
  for (const std::string_view edit : split(edits, ';')) {
    std::string pointer(edit.substr(0, edit.find('=')));
    if (pointer.starts_with('R')) pointer.replace(0, 1, "L/roles");
    if (pointer.starts_with('L')) pointer.replace(0, 1, "/launches/0");
    document[nlohmann::json::json_pointer(pointer)] = nlohmann::json::parse(edit.substr(edit.find('=') + 1));
  }
  return document.dump();
}

struct Fault {
  const char* edits;
  const char* message;
};

void check_faults(const std::string& sample, std::initializer_list<Fault> faults) {
  for (const auto& [edits, message] : faults) {
    CAPTURE(edits);
    CHECK_THROWS_WITH(parse_plan(edited_plan(sample, edits)), mentions(message));
  }
}

PlanBuilder built_gemm() {
  using namespace variables;
  PlanBuilder gemm("gemm_bias_relu");
  gemm.array("A", "bf16", {4096, 4096}).array("B", "bf16", {4096, 4096});
  gemm.array("bias", "bf16", {4096}).array("C", "bf16", {4096, 4096});
  gemm.launch("gemm", {32, 32}, 64).set(&Launch::registers, 232).set(&Launch::shared_bytes, 98304);
  gemm.buffer("ab", 2).role("math").loop().takes("ab").fills("ab");
  gemm.load("A", {128, 64}, {128 * x, 64 * step}, AccessInstruction::cp_async);
  gemm.load("B", {128, 64}, {128 * y, 64 * step}, AccessInstruction::cp_async);
  gemm.work(&Work::alu, 24).work(&Work::shared, 32).work(&Work::wavefronts, 128).work(&Work::barriers, 1);
  gemm.matrix(MatrixInstruction::mma, "bf16", {16, 8, 16}, 128);
  gemm.epilogue().load("bias", {128}, {128 * y});
  gemm.epilogue().work(&Work::fma, 128).work(&Work::alu, 192).store("C", {128, 128}, {128 * x, 128 * y});
  return gemm;
}

TEST_CASE("a built GEMM with an epilogue is written in under 40 short lines, without its defaults") {
  const std::string written = plan_json(built_gemm().plan());
  CHECK(written == sample_plan("gemm"));
  const auto lines = split(written, '\n');
  CHECK(lines.size() < 40);
  CHECK(std::ranges::max(lines, {}, &std::string_view::size).size() <= 120);
}

TEST_CASE("the builder adds to the latest part, at any depth, and says which call is missing") {
  using namespace variables;
  PlanBuilder nest = built_gemm();
  nest.epilogue().set(&Action::repeat, 3).nested().set(&Action::repeat, 2);
  nest.nested(2).load("bias", {8}, {16 * i - 8 * j + 1}).wraps(0).set(&Access::passes, 0.5);
  nest.nested().work(&Work::shuffles, 5);
  const auto action = nlohmann::json::parse(plan_json(nest.plan()))["launches"][0]["roles"][0]["epilogue"][2];
  CHECK(action == nlohmann::json::parse(R"({"repeat": 3, "actions": [
      {"repeat": 2, "actions": [{"loads": [{"array": "bias", "box": [8], "at": ["16*i - 8*j + 1"], "wraps": [0], "passes": 0.5}]}]},
      {"work": {"shuffles": 5}}]})"));
  CHECK_THROWS_WITH(PlanBuilder().role("early"), mentions("first call launch"));
  CHECK_THROWS_WITH(PlanBuilder().launch("", {1}).role("").takes("b"), mentions("first call prologue, loop or"));
}

TEST_CASE("every member is read, and survives being written") {
  const Plan special = parse_plan(plan_json(parse_plan(sample_plan("specialised"))));
  CHECK(special.flops == 1'000'000'000);
  CHECK((special.arrays[0].pitch == 72 && special.arrays[0].alignment_bytes == 16));
  const Launch& launch = special.launches[0];
  CHECK((launch.grid.tiles == std::array<Count, 4>{4, 2, 1, 1} && launch.grid.persistent && launch.threads == 384));
  const StepBound& from = launch.grid.steps.from.at(0);
  CHECK((from.value.times[Affine::x] == 128 && from.value.offset == -200 && from.divisor == 64));
  CHECK(launch.roles[0].loop[0].loads[0].multicast == 2);
  CHECK((launch.roles[1].ping_pong && launch.roles[1].loop[0].work.matrix->waits == 0));
  CHECK((launch.roles[1].loop[1].frees.at(0) == "k" && launch.roles[1].loop[1].work.chains == 2));

  const Plan gather = parse_plan(plan_json(parse_plan(sample_plan("gather"))));
  CHECK(gather.launches[0].grid.steps.table == std::vector<Count>{9, 1, 4});
  CHECK(gather.launches[1].grid.steps.split);
  const Access& load = gather.launches[0].roles[0].loop[0].actions.at(0).loads.at(0);
  CHECK((!load.box[0].wraps && load.box[1].wraps && load.box[1].at.times[Affine::j] == 48));
  CHECK((load.passes == 0.5 && load.width_bytes == 4 && load.request->elements == 32 && load.gather->distinct == 50));
}

TEST_CASE("a plan's id follows its contents and not its layout") {
  const std::string id = plan_id(built_gemm().plan());
  CHECK(plan_id(parse_plan(edited_plan("gemm", R"(R/0/warps=4.0; R/0/loop/0/loads/0/instruction="CP_ASYNC")"))) == id);
  CHECK(plan_id(parse_plan(edited_plan("gemm", "L/buffers/0/slots=3"))) != id);
  CHECK(parse_plan(plan_json(built_gemm().set(&Plan::name, "\"ä\\").plan())).name == "\"ä\\");
}

TEST_CASE("expressions are read as people write them") {
  CHECK(expression_text(parse_affine(" (x + 1) * 128 - step*2*3 - -4")) == "128*x - 6*step + 132");
  CHECK(expression_text(parse_affine("x - x")) == "0");
  CHECK(expression_text(parse_step_bound("128*(x+1) / 64")) == "(128*x + 128)/64");
  CHECK(expression_text(parse_step_bound("-y/2")) == "-y/2");
  CHECK_THROWS_WITH(parse_affine("x*y"), mentions("not linear"));
  CHECK_THROWS_WITH(parse_affine("128x"), mentions("write a sum such as"));
  CHECK_THROWS_WITH(parse_affine("x % 4"), mentions("'wraps'"));
  CHECK_THROWS_WITH(parse_affine("x/2"), mentions("only a step bound"));
  CHECK_THROWS_WITH(parse_step_bound("x + 128/64"), mentions("of its whole"));
  CHECK_THROWS_WITH(parse_affine("4000000000*4000000000*x"), mentions("past the limit"));
  CHECK_THROWS_WITH(parse_affine("99999999999999999999999"), mentions("past the limit"));
  CHECK_THROWS_WITH(parse_affine(std::string(100'000, '(')), mentions("characters long"));
}

TEST_CASE("the reader names the field that it cannot read") {
  check_faults("gemm", {{"/format=2", "format: this Tilecast reads format 1, and not 2; upgrade it"},
                        {"L/regsiters=8", "launches[0]: unknown field 'regsiters'; did you mean 'registers'?"},
                        {"L/grid=null", "launches[0].grid: it is missing"},
                        {"L/registers=1.5", "registers: it takes a whole number, and not 1.5"},
                        {"L/registers=1e10", "registers: 1e+10 is far out of range"},
                        {"L/grid/persistent=1", "persistent: it takes true or false"},
                        {"L/grid/tiles=[1,1,1,1,1]", "tiles: it has 5 axes"},
                        {R"(L/grid/steps={"to": ["x"]})", "steps.count: it is missing"},
                        {R"(R/0/loop/0/loads/1/at/1="64*stpe")",
                         "loads[1].at[1]: unknown variable 'stpe'; did you mean 'step'?"},
                        {"R/0/loop/0/loads/1/at=[0]", "at: it has 1 entries, and 'box' has 2"},
                        {"R/0/loop/0/loads/1/wraps=[2]", "wraps: the box has no side 2"},
                        {R"(R/0/loop/0/loads/1/instruction="tme")", "did you mean 'tma'?"},
                        {"R/0/loop/0/work/matrix/shape=[16,8]", "shape: it takes m, n and k"}});
  CHECK_THROWS_WITH(parse_plan(R"({"extends": "h100"})"), mentions(R"(a plan has "format": 1)"));
}

TEST_CASE("sizes, names and counts are held to their ranges") {
  check_faults(
      "gemm",
      {{R"(/arrays/1/name="A")", "arrays[1].name: 'A' is the name of an earlier one"},
       {R"(/name="\u001b[2J")", "name: '?[2J' has a control character"},
       {R"(/arrays/0/dtype="bf61")", "arrays[0].dtype: unknown type 'bf61'; did you mean 'bf16'?"},
       {"/arrays/0/shape=[1,1,1,1,1,1]", "shape: its 6 entries pass the limit of 5"},
       {"/arrays/0/shape=[1e9,1e9]", "arrays[0]: its 2e+18 bytes pass the limit"},
       {"/arrays/0/pitch=4095", "pitch: 4095 is less than a row's 4096"},
       {"/arrays/0/alignment_bytes=24", "a power of two"},
       {"/launches=[]", "launches: it is empty"},
       {"L/grid/tiles=[0]", "tiles[0]: 0 is out of range"},
       {"L/grid/tiles=[2e9,2e9]", "tiles pass the limit"},
       {"L/grid/tiles=[1e6,1e6]; L/grid/steps=1e6", "work: the plan passes the limit of 4611686018427387904 op"},
       {"L/buffers/0/slots=257", "slots: 257 is out of range"},
       {"L/threads=96", "threads: 96 are fewer than the 128"},
       {"R/1={}", "roles[1]: it does nothing"},
       {R"(R/1={"prologue": {"actions": {}}})", "roles[1]: it does nothing"},
       {"R/0/loop=[]", "grid.steps: no role has a loop"},
       {"R/0/loop/0/work/alu=-1", "work.alu: -1 is out of range"},
       {"R/0/loop/0/work/chains=0.5", "work.chains: 0.5 is out of range"},
       {R"(R/0/epilogue/0/loads/0/array="bais")", "loads[0].array: unknown array 'bais'; did you mean 'bias'?"},
       {R"(R/0/loop/0/loads/0={"array": "A", "box": [8]})", "launches[0].roles[0].loop[0].loads[0].box: it has 1"},
       {"R/0/loop/0/loads/0/width_bytes=12", "width_bytes: it takes a power of two up to 32, and not 12"},
       {R"(/arrays/0/view_of="B")", "view_of: 'B' is not an earlier array"},
       {R"(/arrays/1/view_of="A"; /arrays/3/view_of="B")", "'B' is a view itself; name 'A'"},
       {R"(L/grid/steps={"count": 4, "neighbours": 0})", "neighbours: 0 is out of range"},
       {R"(L/grid/steps={"count": 4, "to": ["1000000000*x"], "unit": 1e9})", "to[0]: it reaches"},
       {R"(R/0/loop/0/loads/0/gather={"dimension": 2, "count": 8})", "gather.dimension: 2 is out of range"},
       {R"(R/0/loop/0/loads/0/gather={"count": 8, "distinct": 9})", "gather.distinct: 9 is out of range"}});
  CHECK_THROWS_WITH(verify(built_gemm().work(&Work::fma, NAN).plan()), mentions("work.fma: nan is out of range"));
}

TEST_CASE("variables and instructions stand only where they have a meaning") {
  check_faults(
      "gemm",
      {{R"(R/0/epilogue/0/loads/0/at=["step"])", "at[0]: 'step' has a value only in the loop"},
       {R"(R/0/epilogue/0/loads/0/at=["i"])", "'i' has a value only inside a 'repeat'"},
       {R"(R/0/epilogue/0/loads/0/at=["j"]; R/0/epilogue/0/repeat=2)", "'j' has a value only inside two"},
       {R"(R/0/epilogue/0={"actions": {"actions": {"repeat": 2, "work": {"alu": 1}}}})", "nest at most two deep"},
       {R"(R/0/epilogue/0/actions={"work": {"alu": 1}})", "has no loads, work or stores of its own"},
       {R"(R/0/epilogue/0/loads/0/instruction="atomic")", "an atomic is a store"},
       {R"(R/0/epilogue/1/stores/0/instruction="cp.async")", "cp.async only loads"},
       {"R/0/loop/0/loads/0/clipped=true", "only a tma box is cut"},
       {"R/0/loop/0/loads/0/multicast=2; L/grid/cluster_blocks=2", "only a tma load"},
       {R"(R/0/epilogue/1/work/matrix={"instruction": "mma", "dtype": "fp8", "shape": [16,8,32]})",
        "began with bf16 mma"},
       {R"(L/grid/steps={"count": 4, "to": ["z"]})", "to[0]: a bound reads only x and y"},
       {R"(L/grid/steps={"count": 4, "to": ["x/0"]})", "its divisor is 0"},
       {R"(L/grid/steps={"count": 4, "to": ["y"]}; L/grid/raster_group=8)", "reads y does not go with 'raster_group'"},
       {R"(L/grid/steps={"count": 4, "split": true}; L/grid/raster_group=8)", "split: it does not go with"},
       {R"(L/grid/steps={"count": 4, "table": [1, 2]})", "it has 2 entries, and the grid has 32 tiles along x"},
       {R"(L/grid={"tiles": [1], "steps": {"count": 4, "table": [5]}})", "table[0]: 5 is more than the loop's 4"}});
  check_faults("specialised", {{"L/grid/cluster_blocks=1", "multicast: 2 is more than the blocks of a cluster"},
                               {"L/grid/steps/table=[1,1,1,1]", "a table does not go with 'from' or 'to'"},
                               {"R/1/warps=2", "four warps share a wgmma"},
                               {"R/1/copies=2", "ping_pong: it makes two groups"},
                               {"R/0/ping_pong=true", "roles[0].ping_pong: it runs an epilogue beside a loop"},
                               {R"(R/0/ping_pong=true; R/0/epilogue={"work": {"alu": 1}})", "an earlier role has it"}});
}

TEST_CASE("buffers are used so that no role waits for ever") {
  check_faults(
      "specialised",
      {{R"(R/1/loop/0/takes="K")", "roles[1].loop[0].takes: unknown buffer 'K'; did you mean 'k'?"},
       {R"(L/buffers/2={"name": "idle"})", "buffers[2]: no action fills 'idle'"},
       {R"(L/buffers/2={"name": "b"}; R/0/loop/1={"fills": "b"})", "buffers[2]: no action takes 'b'"},
       {R"(R/1/loop/1/fills="k")", "launches[0].roles[0].loop[0].fills already fills 'k'"},
       {R"(R/1/loop/1/takes="k")", "the role has already taken 'k'"},
       {R"(R/0/loop/0/frees="k")", "the role has not taken 'k' by now"},
       {R"(R/1/loop/0/frees="k")", "loop[1].frees: the role has already freed 'k'"},
       {R"(R/1/loop/1/frees=[]; R/1/epilogue/0/frees="k")", "takes 'k' in the loop; free it there too"},
       {R"(L/buffers/2={"name": "q"}; R/0/prologue={"fills": "q"}; R/1/prologue={"takes": "q"}; R/1/epilogue/0/frees="q")",
        "a ping-pong keeps no slot"},
       {R"(R/1/epilogue/1={"takes": "out"})", "hold stores on their way out"},
       {R"(R/0/epilogue={"takes": "k"})", "'k' is filled at each step; take it in the loop"},
       {R"(L/buffers/2={"name": "b"}; R/0/prologue={"fills": "b"}; R/1/loop/1/takes="b")", "filled once for each tile"},
       {R"(L/buffers/2={"name": "b"}; R/0/epilogue={"fills": "b"}; R/1/prologue={"takes": "b"})",
        "a prologue cannot wait"},
       {R"(L/buffers/2={"name": "b"}; R/1/loop/1/fills="b"; R/0/loop/0/takes="b")", "a later role fills 'b'"},
       {R"(L/buffers/2={"name": "b"}; R/1/loop/0/fills="b"; R/1/loop/1/takes="b")", "only if loads fill it"},
       {R"(L/buffers/2={"name": "b"}; R/0/copies=2; R/0/loop/1={"fills": "b"})", "a role with 'copies' fills"},
       {R"(R/0/loop/0/stores={"array": "K", "box": [1,1,1]})", "loads or stores, but not both"},
       {"R/0/loop/0/repeat=2", "fills: an action with 'repeat' or 'actions' uses no buffer"},
       {R"(R/1/loop/1={"actions": {"frees": "k"}})", "a nested action uses no buffer"},
       {R"(R/2={"warps": 1, "loop": {"work": {"alu": 1}}})", "roles[2].loop: no buffer joins it"}});
}

TEST_CASE("an absurdly large plan is refused by its limit") {
  const auto with_actions = [](int count, const std::string& action) {
    std::string list = action;
    for (int more = 1; more < count; ++more) list += ',' + action;
    return R"({"format": 1, "launches": {"grid": {"tiles": 1}, "roles": {"prologue": {"actions": [)" + list + "]}}}}";
  };
  const std::string action = R"({"work": {"alu": 1}})";
  CHECK_NOTHROW(parse_plan(with_actions(1023, action)));
  CHECK_THROWS_WITH(parse_plan(with_actions(1024, action)), mentions("the limit of 1024 actions"));
  CHECK_THROWS_WITH(parse_plan(with_actions(60'000, "{}")), mentions("the plan is too large"));
  CHECK_THROWS_WITH(parse_plan(std::string(5 << 20, ' ')), mentions("bytes pass the limit"));
  CHECK_THROWS_WITH(parse_plan(std::string(1000, '[')), mentions("nests more than"));

  PlanBuilder lengthy = built_gemm();
  for (int more = 0; more < 62; ++more) lengthy.epilogue().work(&Work::alu, 1);
  CHECK_THROWS_WITH(verify(lengthy.plan()), mentions("roles: their 65 actions pass the limit of 64"));
}

}  // namespace
}  // namespace tilecast
