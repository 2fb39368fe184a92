// What an author could change in a kernel's source or in its arguments.
#include <fmt/core.h>

#include <algorithm>

#include "base/input/text.hpp"
#include "triton/emit/writer.hpp"
#include "triton/lowering.hpp"

namespace tilecast::triton {
namespace {

constexpr double wasteful = 1.9;  // sectors that a request touches, over those that it needs
constexpr std::size_t most_of_a_kind = 16;

class FaultFinder {
 public:
  FaultFinder(const KernelLaunch& launch, const Hardware& hardware) : launch_(launch), hardware_(hardware) {}

  std::vector<Finding> run() {
    const std::vector<Pattern> patterns = write_plan(compiled_, following_).patterns;
    for (const Pattern& pattern : patterns) {
      if (&pattern != patterns.data() && (&pattern)[-1].op == pattern.op) continue;
      find_uncoalesced(pattern);
      find_unpipelined(pattern);
    }
    find_spills();
    for (int argument = 0; argument < std::ssize(program_.arguments); ++argument) find_missing_hint(argument);
    return std::move(found_);
  }

 private:
  void add(std::string name, OpId op, const std::string& sentence, std::string without, Repair repair) {
    if (std::ranges::count(found_, name, &Finding::name) == most_of_a_kind) return;
    found_.push_back(
        {std::move(name), source_line(program_, program_.ops[op]) + ": " + sentence, std::move(without), repair});
  }

  std::string access_text(OpId op) const {
    const Opcode code = program_.ops[op].code;
    const int argument = following_.graph[following_.access(op).address].array;
    const std::string_view kind = is_load(code) ? "load" : code == Opcode::atomic ? "atomic" : "store";
    if (argument == none) return fmt::format("this {}", kind);
    return fmt::format("this {} {} {}", kind, is_load(code) ? "from" : "to", quote(launch_.arguments[argument].name));
  }

  void find_uncoalesced(const Pattern& pattern) {
    if (pattern.request_sectors < wasteful || pattern.box_elements() < warp_threads) return;
    add("uncoalesced", pattern.op,
        fmt::format("{} is uncoalesced: each instruction of a warp touches {:.3g} times the sectors that it needs. "
                    "Make the tile "
                    "longer along the dimension whose stride is 1",
                    access_text(pattern.op), pattern.request_sectors),
        "Coalesced", {Repair::Kind::coalesce, pattern.op});
  }

  void find_unpipelined(const Pattern& pattern) {
    const Op& op = program_.ops[pattern.op];
    const OpId loop = program_.loop_around(pattern.op);
    const Coalescing& access = *compiled_.ops[pattern.op].access;
    if (!is_load(op.code) || loop == none || loop != op.parent || access.buffers > 0 ||
        following_.scope(loop).mean < 2 || !hardware_.shared.async_copy)
      return;
    const Op& around = program_.ops[loop];
    const std::span<const Op> body = std::span(program_.ops).subspan(loop + 1, around.end - loop - 1);
    const auto has = [&](Opcode code) { return std::ranges::count(body, code, &Op::code) > 0; };
    if (around.code != Opcode::for_loop || has(Opcode::for_loop) || has(Opcode::while_loop)) return;
    const std::string_view cause =
        (around.number > 0 ? around.number : launch_.stages) < 2 ? "the loop has one stage. Raise num_stages"
        : has(Opcode::barrier) || has(Opcode::check) ? "the loop has a barrier, an assertion or a print. Take that out"
        : access.is_scattered && op.code == Opcode::load
            ? "the dot needs it contiguous along its depth. Store the operand transposed"
        : op.code == Opcode::load && pattern.width_bytes < word_bytes
            ? "it moves under 4 bytes at a time. Give its strides and its mask's bound multiples of 16"
        : around.number == 0 ? "it feeds no dot. Write the loop as tl.range(..., num_stages=3)"
                             : "its address waits for other loads. Raise num_stages";
    add("unpipelined", pattern.op, fmt::format("{} is not pipelined, because {}", access_text(pattern.op), cause),
        "Pipelined", {Repair::Kind::pipeline, pattern.op});
  }

  void find_spills() {
    if (compiled_.spilled_words < 1) return;
    OpId largest = compiled_.demand.peak;
    for (OpId id = 0; id <= compiled_.demand.peak; ++id) {
      if (compiled_.ops[id].dot) largest = id;
    }
    add("spills", largest,
        fmt::format(
            "this tile spills: each thread needs about {:.0f} registers and has {}. Use more warps or a smaller tile",
            compiled_.registers + compiled_.spilled_words, compiled_.registers),
        "With no spills", {Repair::Kind::spill});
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
      const std::string remedy = whole == nullptr ? "Align the array to 16 bytes"
                                 : *whole % hinted_divisor == 0
                                     ? "Let Triton specialise on it"
                                     : fmt::format("Pad it from {} to {}", *whole, round_up(*whole, hinted_divisor));
      return add(
          "divisibility", id,
          fmt::format("{} has no divisibility hint, so {} moves {} bytes at a time, and not {}. {}", quote(given.name),
                      access_text(id), now->vector * bytes, hinted.ops[id].access->vector * bytes, remedy),
          "With the hint", repair);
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
