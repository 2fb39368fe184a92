#include <fmt/format.h>

#include <cmath>

#include "base/errors.hpp"
#include "model/plan/array_types.hpp"
#include "model/plan/verify.hpp"
#include "ops/implementations.hpp"
#include "ops/options/options.hpp"
#include "ops/plan/operator.hpp"

namespace tilecast {
namespace {

constexpr Count usual_raster_group = 8;

/// The shared memory that one slot takes. Zero unless asynchronous loads fill it, since nothing else tells.
Count slot_bytes(const Plan& plan, const Launch& launch, const Buffer& buffer) {
  Bytes bytes = 0;
  for (const Role& role : launch.roles) {
    for (const Action& action : role.loop) {
      if (action.fills != buffer.name) continue;
      for (const Access& load : action.loads) {
        if (load.instruction == AccessInstruction::plain) return 0;
        Bytes box = element_bytes(*stored_type(std::ranges::find(plan.arrays, load.array, &Array::name)->dtype));
        for (const Side& side : load.box) box *= side.size;
        bytes += box;
      }
    }
  }
  return static_cast<Count>(std::ceil(bytes));
}

class PlanEditor {
 public:
  explicit PlanEditor(const Inquiry& subject)
      : request_(subject.request),
        plan_(*user_plan(request_.problem)->plan),
        main_(std::get<PricedPlan>(lower(request_, subject.hardware)).main_launch) {}

  std::vector<Suggestion> suggestions() {
    change_slots();
    change_grid();
    pad_rows();
    return std::move(found_);
  }

 private:
  /// An edit that breaks a rule or a limit is passed over.
  void suggest(std::string advice, const std::string& edit, Plan edited) try {
    verify(edited);
    Case changed = request_;
    changed.problem.as<PlanProblem>().opened->plan = std::make_shared<const Plan>(std::move(edited));
    found_.push_back({Fix::Kind::schedule, std::move(advice), std::move(changed), edit});
  } catch (const InputError&) {
    return;
  }

  void change_slots() {
    const Launch& launch = plan_.launches[main_];
    for (std::size_t index = 0; index < launch.buffers.size(); ++index) {
      const Buffer& buffer = launch.buffers[index];
      const Count bytes = slot_bytes(plan_, launch, buffer);
      if (bytes == 0) continue;
      for (const int more : {1, -1}) {
        Plan edited = plan_;
        const int slots = edited.launches[main_].buffers[index].slots += more;
        const Count shared_bytes = edited.launches[main_].shared_bytes += more * bytes;
        suggest(
            fmt::format("{} the slots of {} from {} to {}", more > 0 ? "raise" : "lower", buffer.name, buffer.slots,
                        slots),
            fmt::format("launches[{}].buffers[{}].slots = {}, shared_bytes = {}", main_, index, slots, shared_bytes),
            std::move(edited));
      }
    }
  }

  void change_grid() {
    const Grid& grid = plan_.launches[main_].grid;
    if (!grid.persistent) {
      Plan edited = plan_;
      edited.launches[main_].grid.persistent = true;
      suggest("keep blocks persistent", fmt::format("launches[{}].grid.persistent = true", main_), std::move(edited));
    }
    if (grid.raster_group != usual_raster_group && grid.tiles[0] > usual_raster_group && grid.tiles[1] > 1) {
      Plan edited = plan_;
      edited.launches[main_].grid.raster_group = usual_raster_group;
      suggest(fmt::format("walk the tiles in raster groups of {}", usual_raster_group),
              fmt::format("launches[{}].grid.raster_group = {}", main_, usual_raster_group), std::move(edited));
    }
  }

  /// Rows shorter than a cache line are left alone, since padding would multiply their size.
  void pad_rows() {
    Plan edited = plan_;
    std::vector<std::string> edits;
    for (Array& array : edited.arrays) {
      const auto line = static_cast<Count>(line_bytes / element_bytes(*stored_type(array.dtype)));
      const Count pitch = array.pitch.value_or(array.shape.back());
      const bool shares_memory =
          !array.view_of.empty() || std::ranges::count(plan_.arrays, array.name, &Array::view_of) > 0;
      if (shares_memory || array.shape.size() == 1 || pitch < line || pitch % line == 0) continue;
      array.pitch = round_up(pitch, line);
      edits.push_back(fmt::format("arrays[{}].pitch = {}", &array - edited.arrays.data(), *array.pitch));
    }
    if (!edits.empty())
      suggest("pad rows to whole cache lines", fmt::format("{}", fmt::join(edits, ", ")), std::move(edited));
  }

  const Case& request_;
  const Plan& plan_;
  int main_;
  std::vector<Suggestion> found_;
};

}  // namespace

std::vector<Suggestion> plan_suggestions(const Inquiry& subject) { return PlanEditor(subject).suggestions(); }

}  // namespace tilecast
