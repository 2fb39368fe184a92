// The formulas of addresses, of what loads give, and of what only the data know.
#include <algorithm>

#include "triton/follow/translator.hpp"

namespace tilecast::triton {
namespace {

constexpr std::size_t most_guesses = 64;
constexpr Count far_apart = 1 << 14;  // the rows behind a descriptor that the IR does not show

}  // namespace

AccessFormulas Translator::access(OpId id) {
  const Op& op = program_.ops[id];
  const Type& type = program_.moved_type(op);
  std::vector<int> sides = type.shape;
  if (type.rank() > variable::most_coordinates) sides = {static_cast<int>(type.elements())};
  Coordinates at;
  for (std::size_t place = 0; place < sides.size(); ++place)
    at.push_back(sides[place] == 1 ? zero_ : variables_[variable::coordinates + place]);
  at = reshaped(at, sides, type.shape);
  AccessFormulas formulas = triton::through_descriptor(op.code)
                                ? through_descriptor(id, at)
                                : AccessFormulas{operand(op, 0, at), graph_.constant(1)};
  if (const ValueId mask = program_.mask_of(op); mask != none)
    formulas.mask = translate(mask, program_.type(mask).is_tensor() ? at : Coordinates());
  formulas.sides = std::move(sides);
  return formulas;
}

AccessFormulas Translator::through_descriptor(OpId id, const Coordinates& at) {
  const Op& op = program_.ops[id];
  const std::span<const ValueId> indices = std::span(op.operands).subspan(is_load(op.code) ? 1 : 2);
  const std::size_t rank = indices.size();

  // One that a loop carries or a branch picks is taken to be its first choice.
  ValueId descriptor = op.operands.front();
  for (bool further = true; further;) {
    const Variable& own = program_.values[descriptor];
    const Op* source = own.source == none ? nullptr : &program_.ops[own.source];
    const ValueId before = descriptor;
    if (source != nullptr && is_loop(source->code) && own.place < std::ssize(source->yields))
      descriptor = program_.first_value(*source, own.place);
    if (source != nullptr && source->code == Opcode::select) descriptor = source->operands[1];
    further = descriptor < before;
  }
  AccessFormulas formulas{graph_.constant(Count{descriptor % 64} << 40), graph_.constant(1)};
  std::vector<Expr> sides;  // the shape, and then the strides
  if (const Op* made = program_.maker(descriptor);
      made != nullptr && made->code == Opcode::make_descriptor && made->operands.size() == 2 * rank + 1) {
    formulas.address = operand(*made, 0, {});
    for (std::size_t place = 1; place < made->operands.size(); ++place) sides.push_back(operand(*made, place, {}));
  } else if (program_.values[descriptor].source == none &&
             program_.type(descriptor).descriptor_rank == std::ssize(indices)) {
    const ArrayArgument& array = *launch_.arguments[bindings_[program_.values[descriptor].place].argument].array();
    formulas.address = translate(descriptor, {});
    for (const auto* numbers : {&array.shape, &array.strides}) {
      for (const Count number : *numbers) sides.push_back(graph_.constant(number));
    }
  }

  Count stride = 1;
  for (std::size_t place = rank; place-- > 0; stride = apply(Fn::multiply, stride, far_apart)) {
    const Expr own = rank - place <= at.size() ? at[at.size() - (rank - place)] : zero_;
    const int listed = program_.type(indices[place]).rank();
    const Expr position = listed > 0 ? translate(indices[place], Coordinates(listed, own))
                                     : graph_.make(Fn::add, translate(indices[place], {}), own);
    const Expr offset =
        graph_.make(Fn::multiply, position, sides.empty() ? graph_.constant(stride) : sides[rank + place]);
    formulas.address =
        graph_.make(Fn::add, formulas.address, graph_.with(Fn::multiply, offset, program_.moved_type(op).bytes()));
    if (!sides.empty())
      formulas.mask = graph_.make(Fn::bit_and, formulas.mask, graph_.make(Fn::less, position, sides[place]));
  }
  return formulas;
}

Expr Translator::of_load(OpId id, const Coordinates& at) {
  const Op& op = program_.ops[id];
  const Type& type = program_.type(op.results.front());
  if (type.is_float() || op.name == "tt.atomic_poll") return none;
  if (op.is_volatile && program_.loop_around(id) != none) return polled(id);
  const Expr address = operand(op, 0, at);
  const int argument = graph_[address].array;
  const ArrayArgument* array = argument == none ? nullptr : launch_.arguments[argument].array();
  Expr loaded = none;
  if (array != nullptr && array->contents && array->element_bytes == type.bytes()) {
    loaded = graph_.add({.fn = Fn::read, .a = address, .table = argument});
  } else if (type.bits() == 1) {
    return none;
  } else {
    const Expr offset =
        graph_.with(Fn::subtract, address, array == nullptr ? 0 : buffer_address(argument) + array->offset_bytes);
    loaded = guess(argument, id, graph_.with(Fn::divide, offset, type.bytes()));
  }
  if (program_.mask_of(op) == none) return loaded;
  const Expr mask = operand(op, 1, at);
  return graph_.select(mask, loaded, op.operands.size() > 2 ? operand(op, 2, at) : zero_);
}

// Programs reach a counter in their order, and find a lock free.
Expr Translator::of_atomic(OpId id) {
  const Op& op = program_.ops[id];
  if (program_.type(op.results.front()).is_tensor()) return none;
  if (op.word == "add" && graph_.value_of(operand(op, 1, {})) == 0) return polled(id);
  if (op.word != "add") return op.word == "cas" ? operand(op, 1, {}) : zero_;
  Expr before = flattened({variables_[2], variables_[1], variables_[0]},
                          {1, static_cast<int>(launch_.grid[1]), static_cast<int>(launch_.grid[0])});
  if (const OpId loop = program_.loop_around(id); loop != none) {
    const Expr rounds = graph_.with(Fn::add, variables_[counter_of(loop)], 1);
    before = graph_.make(Fn::add, before, graph_.with(Fn::multiply, rounds, launch_.programs()));
  }
  return graph_.make(Fn::multiply, before, graph_.with(Fn::maximum, operand(op, 1, {}), 1));
}

Expr Translator::polled(OpId id) {
  const Expr value = guess(none, id, zero_);
  guesses_[graph_[value].number].is_polled = true;
  return value;
}

Expr Translator::guess(int argument, OpId op, Expr key) {
  auto found = std::ranges::find_if(
      guesses_, [&](const Guess& other) { return argument == none ? other.op == op : other.argument == argument; });
  if (found == guesses_.end())
    found = guesses_.size() < most_guesses ? guesses_.insert(found, {argument, op}) : found - 1;
  found->readers += found->op != op || found->readers == 0 ? 1 : 0;
  const Count slot = found - guesses_.begin();
  return graph_.add({.fn = Fn::guess, .a = key, .number = slot, .guesses = std::uint64_t{1} << slot});
}

// A condition on data holds, so that a mask keeps its elements and a branch is taken.
Expr Translator::unknown(ValueId value, const Coordinates& at) {
  const Variable& own = program_.values[value];
  if (own.type.is_float()) return graph_.opaque();
  Expr key = zero_;
  const OpId loop = own.source == none ? none : program_.loop_around(own.source);
  Coordinates places(variables_.begin(),
                     variables_.begin() + (loop == none ? variable::counters : counter_of(loop) + 1));
  for (const Expr coordinate : at) {
    if (graph_[coordinate].depth < 16) places.push_back(coordinate);
  }
  for (const Expr place : places) key = graph_.make(Fn::add, graph_.with(Fn::multiply, key, 1'000'003), place);
  const Expr guessed = guess(none, own.source, own.type.bits() == 1 ? zero_ : key);
  return own.type.bits() == 1 ? graph_.with(Fn::minimum, graph_.with(Fn::maximum, guessed, 1), 1) : guessed;
}

}  // namespace tilecast::triton
