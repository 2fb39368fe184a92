#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ops/explanation.hpp"
#include "ops/kind.hpp"
#include "ops/options/options.hpp"
#include "ops/request.hpp"
#include "ops/space.hpp"

namespace tilecast {

class Drawer;
struct Race;
struct SuiteFamily;

struct Implementation {
  std::string_view name;
  std::function<Lowered(const Problem&, const Context&)> lower;
  std::function<ScheduleSpace(const Problem&, const Context&)> space;  ///< none if it has a single schedule
};

/// `lower` is called with a `Request<Typed>`. The request of `space` pins nothing.
template <typename Typed, typename Lower>
Implementation implementation(std::string_view name, Lower lower,
                              ScheduleSpace (*space)(const Request<Typed>&) = nullptr) {
  Implementation erased{name, [lower](const Problem& problem, const Context& context) {
                          return lower(Request<Typed>(problem.as<Typed>(), context));
                        }};
  if (space != nullptr) {
    erased.space = [space](const Problem& problem, const Context& context) {
      return space({problem.as<Typed>(), context});
    };
  }
  return erased;
}

/// An option that sets a part of the problem. Operators may share a name, and the first of them describes it.
struct ProblemOption {
  std::string_view name;
  std::string_view default_text;  ///< empty where it follows from other options
  Option::Access access;
  std::string_view help;
  std::string_view placeholder = "N";
  std::string_view follows;  ///< the option whose value it takes if it is not given
};

/// Where an option's value came from. A row of a table outranks the command line.
enum class Source { none, fallback, own };

/// By the option's column name.
using Given = std::function<Source(std::string_view)>;

/// Which options of the schedule an operator has.
enum class ScheduleForm {
  tile,             ///< those of a block with a tile of two sides
  tile_with_depth,  ///< also `tile_k` and `group_m`
  transfer,         ///< `algorithm` and `protocol`
  registers,        ///< that one alone, since the problem says the rest
  compiled,         ///< also `warps` and `stages`, which a compiler takes
};

/// What stands in for the plan and the engines, for an operator that is timed from the links between GPUs.
struct LinkModel {
  Outcome (*predict)(const Case&, const Hardware&);  ///< leaves `impl` empty
  void (*complete)(Problem&, const Hardware&);       ///< fills in what an answer shows and the case left open
  void (*classify)(const Case&, const Hardware&, CaseKind&);
  Explanation (*explain)(const Inquiry&);
  std::string (*objection)(double measured_us, const Inquiry&);  ///< why the links cannot be that fast, or nothing
};

/// All that the rest of Tilecast knows of an operator. What follows `implementations` may be left out.
struct Operator {
  Problem blank;  ///< with its kernel; the options fill in the rest
  std::vector<ProblemOption> options;
  std::vector<Implementation> implementations;

  Hook<std::string_view, const Hardware&> usual_implementation;  ///< by default the first
  ScheduleForm schedule = ScheduleForm::tile;
  std::string_view spellings;  ///< other names of the kernel, in lower case and without separators
  void (*complete)(Problem&, const Given&) = nullptr;  ///< settles options that depend on which others were given
  Hook<void> check;                ///< throws an InputError for a problem that is malformed on any GPU
  Hook<void, CaseKind&> classify;  ///< adds to its kind of evidence, which has the kernel and the type
  Hook<std::string> sizes_text;    ///< in a few words; by default its counts by name
  Hook<bool> has_chain;            ///< of operations that `--fuse` joins or parts
  Hook<bool> is_sparse;            ///< the tensor cores skip its zeros
  OperatorNotes notes;
  const LinkModel* links = nullptr;

  std::vector<SuiteFamily> (*families)() = nullptr;  ///< what the quick and the full suite draw
  std::vector<Race> (*races)() = nullptr;            ///< what the speed suite times

  // The random cases of the law tests.
  void (*draw_form)(Drawer&) = nullptr;                  ///< layouts, masks and the like
  void (*draw_sizes)(Drawer&, Count longest) = nullptr;  ///< by default each count on its own

  Kernel kernel() const { return blank.kernel; }
};

/// Those of all the folders that ops/CMakeLists.txt lists, in that order.
std::span<const Operator> operators();
const Operator& operator_of(Kernel kernel);

}  // namespace tilecast
