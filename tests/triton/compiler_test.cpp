// What the compiler is taken to make of a kernel, and the faults that are found in it.
// tests/python/test_triton_compiler.py holds the same against the real compiler.
#include "triton/compiler/compilation.hpp"

#include <algorithm>

#include "analysis/explain/explanation.hpp"
#include "tests/triton/predicted.hpp"
#include "triton/launch_file.hpp"

namespace tilecast::triton {
namespace {

OpState state_of(Opcode code, const KernelLaunch& launch, const Hardware& hardware = gpu()) {
  const std::vector<Op>& ops = launch.program->ops;
  return compile(launch, hardware, {}).ops.at(std::ranges::find(ops, code, &Op::code) - ops.begin());
}

KernelLaunch copy_launch(bool n_has_hint, int spread = 1) {
  return toy::tiled_launch(toy::copy(n_has_hint, spread), 4096, spread,
                           n_has_hint ? R"("n": 4194304)" : R"("n": 4194300)");
}

Finding only_finding(const KernelLaunch& launch) {
  const std::vector<Finding> found = find_faults(launch, gpu());
  std::string faults;
  for (const Finding& finding : found) faults += finding.fault + "\n";
  INFO(faults);
  REQUIRE(found.size() == 1);
  return found.front();
}

TEST_CASE("a thread moves 16 bytes at a time where the hints and its share of the tile allow") {
  CHECK(state_of(Opcode::load, copy_launch(true)).access->vector == 4);
  CHECK(state_of(Opcode::load, copy_launch(false)).access->vector == 1);
  CHECK(state_of(Opcode::load, copy_launch(true, 2)).access->vector == 1);
  KernelLaunch wide = copy_launch(true);
  wide.warps = 16;
  CHECK(state_of(Opcode::load, wide).access->vector == 2);
}

TEST_CASE("a dot takes the GPU's newest instruction that its tile and warps allow") {
  const auto instruction = [](int side, int warps, const char* name) {
    return state_of(Opcode::dot, toy::matmul_launch(side, 1024, warps, 3), gpu(name)).dot->dot.instruction;
  };
  CHECK(instruction(64, 4, "h100") == DotInstruction::wgmma);
  CHECK(instruction(32, 4, "h100") == DotInstruction::mma);
  CHECK(instruction(64, 2, "h100") == DotInstruction::mma);
  CHECK(instruction(64, 4, "a100") == DotInstruction::mma);
  CHECK(instruction(128, 4, "b200") == DotInstruction::tcgen05);
}

TEST_CASE("wgmma has a buffer for each stage, and mma one fewer") {
  constexpr Count step_bytes = Count{2} * 64 * 64 * 2;
  CHECK(predicted(toy::matmul_launch(64, 1024, 4, 4)).shared_bytes == 4 * step_bytes);
  CHECK(predicted(toy::matmul_launch(64, 1024, 4, 4), gpu("a100")).shared_bytes == 3 * step_bytes);
  CHECK(state_of(Opcode::load, toy::matmul_launch(64, 1024, 4, 1)).access->buffers == 0);
}

TEST_CASE("a compile's figures replace the estimates, but only for its own warps and stages") {
  KernelLaunch launch = toy::matmul_launch(64, 1024, 4, 3);
  launch.registers = 201;
  launch.shared_bytes = 100'000;
  CHECK((predicted(launch).registers == 201 && predicted(launch).shared_bytes == 100'000));
  Case deeper = case_of(launch);
  deeper.schedule.stages = 4;
  const auto changed = std::get<Prediction>(predict(deeper, gpu()));
  CHECK((changed.registers < 201 && changed.shared_bytes == 65'536));
}

TEST_CASE("a kernel that needs more than an SM has does not fit") {
  for (const auto& [launch, resource] : {std::pair{toy::matmul_launch(128, 1024, 4, 8), "shared memory"},
                                         {toy::matmul_launch(64, 1024, 64, 2), "threads"}}) {
    const auto refusal = std::get<Refusal>(lower_launch(launch, gpu()));
    CHECK(refusal.kind == Refusal::Kind::does_not_fit);
    CHECK_THAT(refusal.reason, mentions(resource));
  }
}

TEST_CASE("IR that the GPU cannot run is refused with its line and a remedy") {
  LaunchFile file(TILECAST_SOURCE_DIR "/tests/triton/operations/3.6/launches.jsonl");
  const auto on_ampere = [&](const char* label) {
    std::size_t index = 0;
    while (file.extras(index)["label"] != Value(label)) ++index;
    return lower_launch(file.launch(index).launch, gpu("a100"));
  };
  CHECK_THROWS_WITH(on_ampere("host_descriptors"), mentions(".ttir:18: tt.descriptor_load needs TMA"));
  CHECK_THROWS_WITH(on_ampere("conversions"), mentions(".ttir:29: Triton has no float8e4nv"));
  CHECK_THROWS_WITH(on_ampere("loops_without_hoisting"), mentions("leave ctas out"));
}

TEST_CASE("a sound kernel has no findings") {
  CHECK(find_faults(copy_launch(true), gpu()).empty());
  CHECK(find_faults(toy::matmul_launch(64, 1024, 4, 3), gpu()).empty());
}

TEST_CASE("each fault is found at its line") {
  const Finding hint = only_finding(copy_launch(false));
  CHECK((hint.place == "toy.ttir:18" && hint.remedy == "pad 'n' from 4194300 to 4194304"));
  CHECK_THAT(hint.fault, mentions("moves 4 bytes at a time, and not 16"));

  const Finding apart = only_finding(copy_launch(true, 8));
  CHECK((apart.name == "coalescing" && apart.place == "toy.ttir:18"));
  CHECK_THAT(apart.fault, mentions("this load from 'x' is uncoalesced") && mentions("8 times the sectors"));

  const Finding one_stage = only_finding(toy::matmul_launch(64, 1024, 4, 1));
  CHECK((one_stage.place == "toy.ttir:24" && one_stage.remedy == "raise num_stages"));
  CHECK_THAT(one_stage.fault, mentions("like 1 more in its loop, is not pipelined"));
  CHECK_THAT(only_finding(toy::tiled_launch(toy::counted_sum(), 4, 64, R"("a": 0, "b": 64, "step": 2)")).fault,
             mentions("it feeds no dot"));

  const Finding spill = only_finding(toy::matmul_launch(128, 1024, 1, 2));
  CHECK(spill.name == "spills");
  CHECK(spill.place == "toy.ttir:38");
}

TEST_CASE("a fault costs what the kernel gains once it is mended") {
  const auto cost_us = [](const KernelLaunch& launch, const std::string& name) {
    const std::vector<Cause> causes = explain({case_of(launch), predicted(launch)}, gpu(), 1).causes;
    const auto found = std::ranges::find(causes, name, &Cause::name);
    REQUIRE(found != causes.end());
    return found->cost_us;
  };
  const auto gain_us = [](const KernelLaunch& from, const KernelLaunch& to) {
    return Approx(predicted(from).time_us - predicted(to).time_us).epsilon(0.1);
  };
  const KernelLaunch waiting = toy::matmul_launch(64, 8192, 4, 1);
  CHECK(cost_us(waiting, "pipelining") == gain_us(waiting, toy::matmul_launch(64, 8192, 4, 3)));
  CHECK(cost_us(copy_launch(true, 8), "coalescing") == gain_us(copy_launch(true, 8), copy_launch(true)));

  const auto example = [](const std::string& name) {
    return LaunchFile(TILECAST_SOURCE_DIR "/examples/rbf/" + name + "/launches.jsonl").launch(0).launch;
  };
  CHECK(cost_us(example("draft"), "alignment") == gain_us(example("draft"), example("padded")));
  CHECK(cost_us(toy::matmul_launch(128, 1024, 1, 2), "spills") > 0);
}

}  // namespace
}  // namespace tilecast::triton
