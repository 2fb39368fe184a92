// The shared memory of a block: its buffers and its scratch, each for as long as it is needed.
#include <algorithm>
#include <set>
#include <tuple>

#include "triton/compiler/compilation.hpp"
#include "triton/compiler/lifetimes.hpp"

namespace tilecast::triton {
namespace {

constexpr int barrier_size = 8;

class SharedAllocator {
 public:
  explicit SharedAllocator(Compilation& state) : state_(state), held_(2 * state.program.size() + 1) {}

  void run() {
    for (ValueId value = 0; value < std::ssize(program_.values); ++value) hold_value(value);
    for (OpId id = 0; id < program_.size(); id = program_.after(id)) {
      const Op& op = program_.ops[id];
      const OpState& own = state_.ops[id];
      const bool comes_first = is_scope(op.code) || op.results.empty();
      held_.add(2 * id + (comes_first ? 0 : 1), 2 * id + (comes_first ? 0 : 1), own.scratch_bytes);
      if (through_descriptor(op.code) && !is_load(op.code)) hold_store(id);
      if (!own.dot || !state_.is_live(id)) continue;
      const OpId loop = program_.loop_around(id);
      const Count barriers = barrier_bytes(own.dot->dot, loop != none && state_.ops[loop].slots > 0 ? 2 : 1);
      loop == none ? held_.add(2 * id, 2 * id, barriers) : hold_through(loop, barriers);
      const bool continues = program_.is_made_by(op.operands[2], Opcode::dot);
      if (!continues)
        columns_.add(loop == none ? id : loop, loop == none ? id : program_.ops[loop].end - 1,
                     tensor_memory_columns(own.dot->dot, program_.type(op.results.front()).shape.back(), DType::fp32));
    }
    state_.shared_bytes = static_cast<Count>(held_.most()) / state_.options.ctas;
    state_.tensor_columns = static_cast<Count>(columns_.most());
  }

 private:
  // Each operation has two moments: when it reads its operands, and when it has its results.
  void hold_through(OpId loop, Count bytes) {
    if (const OpId outer = program_.loop_around(loop); outer != none && program_.ops[outer].is_flattened) loop = outer;
    held_.add(2 * loop + 1, 2 * program_.ops[loop].end - 1, bytes);
  }

  /// A load that is wanted only as fragments of A passes through shared memory as it arrives.
  bool is_read_at_once(ValueId id) const {
    const Variable& value = program_.values[id];
    const auto takes_it_as_a = [&](OpId user) {
      return state_.ops[user].dot && !state_.ops[user].dot->dot.asynchronous() && program_.ops[user].operands[0] == id;
    };
    return program_.is_made_by(id, Opcode::load) && std::ranges::all_of(value.users, takes_it_as_a) &&
           program_.loop_around(value.source) == program_.loop_around(state_.values[id].buffer_reader);
  }

  void hold_value(ValueId id) {
    const Variable& value = program_.values[id];
    const OpId reader = state_.values[id].buffer_reader;
    if (reader == none || value.source == none) return;
    const Count bytes = value.type.elements() * value.type.bytes();
    const Op& source = program_.ops[value.source];
    const std::optional<Coalescing>& access = state_.ops[value.source].access;
    if (access && access->buffers > 0) {
      const bool signals = source.code == Opcode::descriptor_load;
      return hold_through(source.parent, access->buffers * (bytes + (signals ? barrier_size : 0)));
    }
    const OpId first = is_loop(source.code) ? std::max(reader, value.source + 1) - 1 : value.source;
    const OpId last = is_read_at_once(id) ? first : last_need(program_, first, reader);
    held_.add(2 * first + 1, 2 * last + (last == reader ? 0 : 1),
              bytes + (source.code == Opcode::descriptor_load ? barrier_size : 0));
  }

  /// In a loop, the buffer stays, so that the warps need not wait for TMA. Stores of one shape share it.
  void hold_store(OpId id) {
    const Type& type = program_.moved_type(program_.ops[id]);
    const OpId loop = program_.loop_around(id);
    const Count bytes = type.elements() * type.bytes();
    if (loop == none || state_.options.stages < 2) return held_.add(2 * id, 2 * id, bytes);
    if (stored_.emplace(loop, type.shape, type.element).second) hold_through(loop, bytes);
  }

  Compilation& state_;
  const Program& program_ = state_.program;
  Lifetimes held_;
  std::set<std::tuple<OpId, std::vector<int>, Element>> stored_;
  Lifetimes columns_{program_.size() + 1};
};

}  // namespace

void allocate_shared_memory(Compilation& state) { SharedAllocator(state).run(); }

}  // namespace tilecast::triton
