#include "base/errors.hpp"
#include "model/hardware/spec.hpp"
#include "tests/fuzz/targets.hpp"
#include "triton/ir/reader.hpp"
#include "triton/lowering.hpp"

namespace tilecast::fuzz {
namespace {

/// Arguments that suit the kernel.
std::vector<triton::Argument> arguments_for(const triton::Program& program, bool with_values) {
  constexpr Count side = 64;
  static const auto values = std::make_shared<const triton::Contents>(std::vector<Count>(side * side, 3));
  std::vector<triton::Argument> arguments;
  for (std::size_t at = 0; at < program.arguments.size(); ++at) {
    const triton::Type& type = program.type(program.arguments[at]);
    triton::Argument& argument = arguments.emplace_back(triton::Argument{"argument", side});
    if (type.pointers == 0 && type.descriptor_rank == 0) continue;
    triton::ArrayArgument array{"any", type.pointee_bytes(), {side, side}, {side, 1}};
    if (with_values && type.element == triton::Element::integer) array.contents = values;
    argument.value = std::move(array);
    at += std::size_t{2} * type.descriptor_rank;
  }
  return arguments;
}

}  // namespace

// The text's length chooses the launch, so that one kernel's mutants meet many.
bool ir(std::string_view bytes) try {
  static const std::array gpus{shipped_spec("h100").hardware, shipped_spec("b200").hardware};
  const std::size_t choice = bytes.size();
  triton::KernelLaunch launch{
      .program = std::make_shared<const triton::Program>(triton::read_program(std::string(bytes), "input")),
      .grid = {choice % 7 == 0 ? 100'000 : 8, 2, 1},
      .warps = 2 << choice % 3,
      .stages = static_cast<int>(1 + choice % 4)};
  launch.arguments = arguments_for(*launch.program, choice % 11 < 5);
  const Hardware& gpu = gpus[choice % 5 == 0 ? 1 : 0];
  const auto lowered = triton::lower_launch(launch, gpu);
  if (const auto* lowering = std::get_if<triton::Lowering>(&lowered)) {
    require_time(lowering->plan);
    for (const triton::Finding& finding : triton::find_faults(launch, gpu))
      triton::lower_launch(launch, gpu, finding.repair);
  }
  return true;
} catch (const InputError&) {
  return false;
}

}  // namespace tilecast::fuzz
