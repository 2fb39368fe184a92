#include "model/plan/verify.hpp"

#include <fmt/core.h>

#include "base/input/text.hpp"
#include "model/plan/limits.hpp"
#include "model/plan/rules/rules.hpp"

namespace tilecast::plan_rules {
namespace {

enum class Naming { needed, optional };

template <typename Item>
void check_list(const FieldPath& path, const std::vector<Item>& items, Count least, Count most, Naming naming) {
  check_length(path, items.size(), least, most);
  for (std::size_t index = 0; index < items.size(); ++index) {
    const std::string& name = items[index].name;
    check_text(path[index] / "name", name);
    if (name.empty() && naming == Naming::needed) (path[index] / "name").refuse("it is empty; give it a name");
    if (!name.empty() && &*std::ranges::find(items, name, &Item::name) != &items[index])
      (path[index] / "name").refuse(quote(name) + " is the name of an earlier one too; rename either");
  }
}

void check_array(const FieldPath& path, const Array& array) {
  double bytes = stored_bytes(check_array_type(path / "dtype", array.dtype));
  const FieldPath shape = path / "shape";
  check_length(shape, array.shape.size(), 1, plan_limits::dimensions);
  for (std::size_t side = 0; side < array.shape.size(); ++side) {
    check_whole(shape[side], array.shape[side], 1, plan_limits::array_bytes);
    bytes *= side + 1 < array.shape.size() ? array.shape[side] : array.pitch.value_or(array.shape.back());
  }
  if (array.pitch && *array.pitch < array.shape.back()) {
    (path / "pitch")
        .refuse(fmt::format("{} is less than a row's {} elements; raise it, or leave it out", *array.pitch,
                            array.shape.back()));
  }
  if (bytes > plan_limits::array_bytes)
    path.refuse(fmt::format("its {:g} bytes pass the limit of {}; make it smaller", bytes, plan_limits::array_bytes));
  check_power_of_two(path / "alignment_bytes", array.alignment_bytes, plan_limits::alignment_bytes);
}

void check_view(const FieldPath& path, const Array& view, const std::vector<Array>& arrays) {
  if (view.view_of.empty()) return;
  const Array& viewed = find_named(path, "array", view.view_of, arrays);
  if (&viewed >= &view) path.refuse(quote(viewed.name) + " is not an earlier array; list it before its views");
  if (!viewed.view_of.empty()) path.refuse(quote(viewed.name) + " is a view itself; name " + quote(viewed.view_of));
}

void check_role(const FieldPath& path, const Role& role) {
  check_whole(path / "warps", role.warps, 1, plan_limits::warps);
  check_whole(path / "copies", role.copies, 1, plan_limits::copies);
  if (!role.ping_pong) return;
  if (role.copies != 1) (path / "ping_pong").refuse("it makes two groups of its own; leave 'copies' out");
  if (role.loop.empty() || role.epilogue.empty())
    (path / "ping_pong").refuse("it runs an epilogue beside a loop; give the role both, or leave this out");
}

void check_roles(const FieldPath& path, const Launch& launch) {
  const FieldPath roles = path / "roles";
  check_list(roles, launch.roles, 1, plan_limits::roles, Naming::optional);
  Count threads = 0;
  std::size_t actions = 0;
  bool ping_pong = false;
  bool loops = false;
  for (std::size_t index = 0; index < launch.roles.size(); ++index) {
    const Role& role = launch.roles[index];
    check_role(roles[index], role);
    if (role.ping_pong && ping_pong) (roles[index] / "ping_pong").refuse("an earlier role has it too; keep one");
    ping_pong = ping_pong || role.ping_pong;
    loops = loops || !role.loop.empty();
    threads += Count{warp_threads} * role.warps * (role.ping_pong ? 2 : role.copies);
    actions += role.prologue.size() + role.loop.size() + role.epilogue.size();
  }
  if (actions > plan_limits::outer_actions) {
    roles.refuse(fmt::format("their {} actions pass the limit of {}; join neighbours, or nest them under 'actions'",
                             actions, plan_limits::outer_actions));
  }
  if (!loops && launch.grid.steps.count > 1)
    (path / "grid" / "steps").refuse("no role has a loop to run these steps; add a 'loop', or leave them out");
  if (!launch.threads) return;
  check_whole(path / "threads", *launch.threads, 1, plan_limits::warps * warp_threads);
  if (round_up(*launch.threads, warp_threads) < threads) {
    (path / "threads")
        .refuse(fmt::format("{} are fewer than the {} of the roles' warps; raise it, or leave it out", *launch.threads,
                            threads));
  }
}

void check_launch(const FieldPath& path, const Launch& launch, const std::vector<Array>& arrays, Tally& tally) {
  check_grid(path / "grid", launch.grid, tally);
  check_whole(path / "registers", launch.registers, 1, plan_limits::registers);
  check_whole(path / "shared_bytes", launch.shared_bytes, 0, plan_limits::shared_bytes);
  check_whole(path / "tensor_columns", launch.tensor_columns, 0, plan_limits::tensor_columns);
  if (launch.code_bytes) check_whole(path / "code_bytes", *launch.code_bytes, 0, plan_limits::array_bytes);
  check_real(path / "first_fetches", launch.first_fetches, 0, plan_limits::count);
  check_whole(path / "cleared_bytes", launch.cleared_bytes, 0, plan_limits::array_bytes);
  const FieldPath buffers = path / "buffers";
  check_list(buffers, launch.buffers, 0, plan_limits::buffers, Naming::needed);
  for (std::size_t index = 0; index < launch.buffers.size(); ++index)
    check_whole(buffers[index] / "slots", launch.buffers[index].slots, 1, plan_limits::slots);
  check_roles(path, launch);
  check_actions(path, launch, arrays, tally);
  check_buffers(path, launch);
}

void check_plan(const FieldPath& path, const Plan& plan) {
  check_text(path / "name", plan.name);
  if (plan.flops) check_whole(path / "flops", *plan.flops, 0, max_count);
  const FieldPath arrays = path / "arrays";
  check_list(arrays, plan.arrays, 0, plan_limits::arrays, Naming::needed);
  for (std::size_t index = 0; index < plan.arrays.size(); ++index) {
    check_array(arrays[index], plan.arrays[index]);
    check_view(arrays[index] / "view_of", plan.arrays[index], plan.arrays);
  }

  const FieldPath launches = path / "launches";
  check_list(launches, plan.launches, 1, plan_limits::launches, Naming::optional);
  Tally tally;
  for (std::size_t index = 0; index < plan.launches.size(); ++index)
    check_launch(launches[index], plan.launches[index], plan.arrays, tally);
}

}  // namespace
}  // namespace tilecast::plan_rules

void tilecast::verify(const Plan& plan) { plan_rules::check_plan({}, plan); }
