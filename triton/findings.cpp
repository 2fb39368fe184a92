// What an author could change in a kernel's source or in its arguments.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/input/text.hpp"
#include "triton/emit/writer.hpp"
#include "triton/lowering.hpp"

namespace tilecast::triton {
namespace {

constexpr double wasteful = 1.9;  // sectors that a request touches, over those that it needs
constexpr std::size_t most_of_a_kind = 16;

/// `whole` is the argument's value, or null for an array.
std::string hint_remedy(const std::string& name, const Count* whole) {
  if (whole == nullptr) return fmt::format("align {} to 16 bytes", name);
  if (*whole % hinted_divisor == 0) return fmt::format("let Triton specialise on {}", name);
  if (*whole < 0 || *whole >= max_count) return fmt::format("make {} a multiple of 16", name);
  return fmt::format("pad {} from {} to {}", name, *whole, round_up(*whole, hinted_divisor));
}

class FaultFinder {
 public:
  FaultFinder(const KernelLaunch& launch, const Hardware& hardware) : launch_(launch), hardware_(hardware) {}

  std::vector<Finding> run() {
    const std::vector<Pattern> patterns = write_plan(compiled_, following_).patterns;
    std::map<OpId, std::vector<const Pattern*>> unpipelined;
    for (const Pattern& pattern : patterns) {
      if (&pattern != patterns.data() && (&pattern)[-1].op == pattern.op) continue;
      find_uncoalesced(pattern);
      if (could_be_pipelined(pattern.op)) unpipelined[program_.ops[pattern.op].parent].push_back(&pattern);
    }
    for (const auto& [loop, loads] : unpipelined) add_unpipelined(loop, *loads.front(), std::ssize(loads));
    find_spills();
    for (int argument = 0; argument < std::ssize(program_.arguments); ++argument) find_missing_hint(argument);
    return std::move(found_);
  }

 private:
  void add(OpId op, Finding finding) {
    if (std::ranges::count(found_, finding.name, &Finding::name) == most_of_a_kind) return;
    finding.place = source_line(program_, program_.ops[op]);
    found_.push_back(std::move(finding));
  }

  std::string access_text(OpId op) const {
    const Opcode code = program_.ops[op].code;
    const int argument = following_.graph[following_.access(op).address].array;
    const std::string_view kind = is_load(code) ? "load" : code == Opcode::atomic ? "atomic" : "store";
    if (argument == none) return fmt::format("this {}", kind);
    return fmt::format("this {} {} {}", kind, is_load(code) ? "from" : "to", quote(launch_.arguments[argument].name));
  }

  void find_uncoalesced(const Pattern& pattern) {
    // A thread that takes its neighbours one by one does so for want of a hint, which is a fault of its own.
    const Coalescing& access = *compiled_.ops[pattern.op].access;
    if (pattern.request_sectors * access.vector < wasteful * access.run || pattern.box_elements() < warp_threads)
      return;
    add(pattern.op,
        {.name = "coalescing",
         .fault =
             fmt::format("{} is uncoalesced: each instruction of a warp touches {:.3g} times the sectors that it needs",
                         access_text(pattern.op), pattern.request_sectors),
         .remedy = "make the tile longer along a dimension whose stride is 1, or store the array so that it has one",
         .without = "Coalesced",
         .repair = {Repair::Kind::coalesce, pattern.op}});
  }

  bool loop_has(OpId loop, Opcode code) const {
    const std::span<const Op> body = std::span(program_.ops).subspan(loop + 1, program_.ops[loop].end - loop - 1);
    return std::ranges::count(body, code, &Op::code) > 0;
  }

  /// It is a load that an innermost `for` waits for in each step.
  bool could_be_pipelined(OpId id) const {
    const Op& op = program_.ops[id];
    const OpId loop = program_.loop_around(id);
    return is_load(op.code) && loop != none && loop == op.parent && compiled_.ops[id].access->buffers == 0 &&
           following_.scope(loop).mean >= 2 && hardware_.shared.async_copy &&
           program_.ops[loop].code == Opcode::for_loop && !loop_has(loop, Opcode::for_loop) &&
           !loop_has(loop, Opcode::while_loop);
  }

  /// The cause and the remedy.
  std::pair<std::string_view, std::string_view> why_unpipelined(OpId loop, const Pattern& load) const {
    const Count own_stages = program_.ops[loop].number;
    const bool through_threads = program_.ops[load.op].code == Opcode::load;
    if (loop_has(loop, Opcode::barrier) || loop_has(loop, Opcode::check))
      return {"the loop has a barrier, an assertion or a print", "take that out of the loop"};
    if (through_threads && compiled_.ops[load.op].access->is_scattered)
      return {"the dot needs it contiguous along its depth", "store the operand transposed"};
    if (through_threads && load.width_bytes < word_bytes)
      return {"it moves under 4 bytes at a time", "make its strides and its mask's bound multiples of 16"};
    if (own_stages == 0 && !loop_has(loop, Opcode::dot))
      return {"it feeds no dot", "write the loop as tl.range(..., num_stages=3)"};
    if ((own_stages > 0 ? own_stages : launch_.stages) < 2) return {"the loop has one stage", "raise num_stages"};
    if (own_stages == 0) return {"it feeds no dot", "write the loop as tl.range(..., num_stages=3)"};
    return {"its address waits for other loads", "raise num_stages"};
  }

  /// A step waits for its slowest load, so the loop's loads are mended together.
  void add_unpipelined(OpId loop, const Pattern& first, Count loads) {
    const auto [cause, remedy] = why_unpipelined(loop, first);
    add(first.op, {.name = "pipelining",
                   .fault = fmt::format("{}{} is not pipelined, because {}", access_text(first.op),
                                        loads > 1 ? fmt::format(", like {} more in its loop,", loads - 1) : "", cause),
                   .remedy = std::string(remedy),
                   .without = "Pipelined",
                   .repair = {Repair::Kind::pipeline, first.op, program_.ops[loop].end - 1 - first.op}});
  }

  void find_spills() {
    if (compiled_.spilled_words < 1) return;
    OpId largest = compiled_.demand.peak;
    const OpId loop = is_loop(program_.ops[largest].code) ? largest : program_.loop_around(largest);
    const OpId end = loop == none ? largest + 1 : program_.ops[loop].end;
    for (OpId id = 0; id < end; ++id) {
      if (compiled_.ops[id].dot) largest = id;
    }
    add(largest, {.name = "spills",
                  .fault = fmt::format("this tile spills: each thread needs about {:.0f} registers and has {}",
                                       compiled_.registers + compiled_.spilled_words, compiled_.registers),
                  .remedy = "use more warps or a smaller tile",
                  .without = "With no spills",
                  .repair = {Repair::Kind::spill}});
  }

  void find_missing_hint(int argument) {
    const Variable& value = program_.values[program_.arguments[argument]];
    if (!value.promises.divisibility.empty() || value.type.is_float() || value.type.descriptor_rank > 0 ||
        value.users.empty())
      return;
    const Repair repair{Repair::Kind::hint, argument};
    Compilation hinted{program_,
                       hardware_,
                       compiled_.options,
                       axis_facts(program_, program_.arguments[argument]),
                       {},
                       std::vector<OpState>(program_.ops.size())};
    coalesce(hinted);
    for (OpId id = 0; id < program_.size(); ++id) {
      const std::optional<Coalescing>& now = compiled_.ops[id].access;
      if (!now || !compiled_.is_live(id) || hinted.ops[id].access->vector <= now->vector) continue;
      const Argument& given = launch_.arguments[bind_arguments(launch_)[argument].argument];
      const Count* whole = std::get_if<Count>(&given.value);
      const int bytes = program_.moved_type(program_.ops[id]).bytes();
      const std::string name = quote(given.name);
      return add(id,
                 {.name = "alignment",
                  .fault = fmt::format("{} has no divisibility hint, so {} moves {} bytes at a time, and not {}", name,
                                       access_text(id), now->vector * bytes, hinted.ops[id].access->vector * bytes),
                  .remedy = hint_remedy(name, whole),
                  .without = "With the hint",
                  .repair = repair});
    }
  }

  const KernelLaunch& launch_;
  const Hardware& hardware_;
  const Program& program_ = *launch_.program;
  Following following_{launch_};
  Compilation compiled_ = compile(launch_, hardware_, {});
  std::vector<Finding> found_;
};

}  // namespace

std::vector<Finding> find_faults(const KernelLaunch& launch, const Hardware& hardware) {
  return FaultFinder(launch, hardware).run();
}

}  // namespace tilecast::triton
