#include "base/errors.hpp"
#include "model/hardware/spec.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/triton/toys.hpp"
#include "triton/launch_file.hpp"

namespace tilecast::fuzz {

// Any `ir` is one kernel, and the path of some values is their text. So no input makes the fuzzer read another file.
bool launch(std::string_view bytes) try {
  static const Hardware gpu = shipped_spec("h100").hardware;
  static const auto program = triton::toy::program_of(triton::toy::ragged_sum());
  const triton::LaunchFile file(file_of(bytes));
  for (std::size_t index = 0; index < file.size(); ++index) {
    require(file.extras(index).fields().size() == file.extra_names().size(), "every launch has every extra column");
    const triton::KernelLaunch launch = triton::parse_launch(
        file.text_of(index), {[](const std::string&) { return program; },
                              [](const std::string& path) {
                                return std::make_shared<const triton::Contents>(triton::parse_contents(path));
                              }});
    const auto lowered = triton::lower_launch(launch, gpu);
    if (const auto* lowering = std::get_if<triton::Lowering>(&lowered)) require_time(lowering->plan);
  }
  return true;
} catch (const InputError&) {
  return false;
}

}  // namespace tilecast::fuzz
