#include "ops/user_launches.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/errors.hpp"
#include "base/input/text.hpp"
#include "ops/launch/problem.hpp"
#include "triton/launch_file.hpp"
#include "triton/lowering.hpp"

namespace tilecast {
namespace {

std::size_t index_of(const LaunchProblem& problem, const triton::LaunchFile& file) {
  if (!problem.number && file.size() > 1)
    throw InputError(fmt::format("{} has {} launches; name one with launch_number", quote(file.name()), file.size()));
  const Count number = problem.number.value_or(1);
  if (number >= 1 && number <= static_cast<Count>(file.size())) return number - 1;
  throw InputError(
      fmt::format("launch_number is {}, and takes 1 to {} for {}", number, file.size(), quote(file.name())));
}

}  // namespace

triton::LaunchFile& UserLaunches::file(const std::string& path) {
  if (!files_.contains(path)) files_.emplace(path, std::make_shared<triton::LaunchFile>(path));
  return *files_.at(path);
}

Count UserLaunches::count_in(const std::string& path) { return static_cast<Count>(file(path).size()); }
std::vector<std::string> UserLaunches::extra_columns(const std::string& path) { return file(path).extra_names(); }

std::optional<UserLaunches::Origin> UserLaunches::origin_of(const Problem& problem) {
  const auto* own = problem.get_if<LaunchProblem>();
  if (own == nullptr || own->file.empty()) return std::nullopt;
  const triton::LaunchFile& found = file(own->file);
  const std::size_t index = index_of(*own, found);
  return Origin{found.size() == 1 ? "" : fmt::format("{}:{}", found.name(), found.line_of(index)), found.extras(index)};
}

void UserLaunches::open(Problem& problem, std::vector<Cell>& given) {
  if (problem.kernel != launch_kernel || problem.as<LaunchProblem>().file.empty()) return;
  auto& own = problem.as<LaunchProblem>();
  triton::LaunchFile& found = file(own.file);
  const std::size_t index = index_of(own, found);
  auto [launch, id] = found.launch(index);
  const DType type = triton::main_type(launch);
  const bool names_a_type = std::ranges::count(given, "dtype", &Cell::name) > 0;
  const std::array<std::array<std::string, 3>, 3> decided{
      {{"launch_name", triton::kernel_name(launch), own.name},
       {"launch_id", id, lower_case(own.id)},
       {"dtype", std::string(name(type)), std::string(names_a_type ? name(own.dtype) : "")}}};
  for (const auto& [option, has, wanted] : decided) {
    if (!wanted.empty() && wanted != has)
      throw InputError(
          fmt::format("the launch has the {0} {1}, and not {2}; leave {0} out", option, quote(has), quote(wanted)));
    given.push_back({option, has});
  }
  own = {launch_kernel,
         type,
         own.file,
         static_cast<Count>(index) + 1,
         decided[0][1],
         id,
         std::make_shared<const triton::KernelLaunch>(std::move(launch))};
}

Schedule own_schedule(const Problem& launch) {
  const triton::KernelLaunch& own = *launch.as<LaunchProblem>().opened;
  return {.stages = std::max(own.stages, 1), .warps = own.warps};
}

}  // namespace tilecast
