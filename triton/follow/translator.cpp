// Values in general, the moves of elements, and loops.
#include "triton/follow/translator.hpp"

#include <algorithm>
#include <bit>

namespace tilecast::triton {
namespace {

// Past these, a value counts as data.
constexpr int deepest_formula = 400;
constexpr int most_nodes = 100'000;
constexpr int most_nodes_of_a_value = 2'000;  // a sorting network's are many more
constexpr std::size_t most_slots = 64;

}  // namespace

std::array<Expr, variable::count> Translator::made_variables() {
  std::array<Expr, variable::count> made{};
  for (int which = 0; which < variable::count; ++which)
    made[which] = which < variable::counters && launch_.grid[which] == 1 ? graph_.constant(0) : graph_.variable(which);
  return made;
}

int Translator::counter_of(OpId loop) const {
  int counter = variable::counters;
  while ((loop = program_.loop_around(loop)) != none) ++counter;
  return counter;
}

Expr Translator::runs_of(OpId scope) {
  if (const auto found = runs_.find(scope); found != runs_.end()) return found->second;
  const Op& op = program_.ops[scope];
  runs_[scope] = graph_.constant(1);  // for IR in which a loop's own result decides its steps
  Expr runs = none;
  if (op.code == Opcode::guard) {
    runs = graph_.with(Fn::bit_and, translate(op.operands.front(), {}), 1);
  } else if (op.code == Opcode::while_loop) {
    runs = graph_.add(
        {.fn = Fn::until, .a = translate(op.condition, {}), .number = op.line, .variable = counter_of(scope)});
  } else {
    const Expr end = translate(op.operands[1], {});
    const Expr distance = graph_.make(Fn::subtract, end, translate(op.operands[0], {}));
    runs = graph_.add({.fn = Fn::trips, .a = distance, .b = translate(op.operands[2], {}), .number = op.line});
  }
  return runs_[scope] = runs;
}

Expr Translator::translate(ValueId value, const Coordinates& at) {
  if (const auto found = known_.find({value, at}); found != known_.end()) return found->second;
  const Variable& own = program_.values[value];
  Expr expr = none;
  if (depth_ == 0) first_node_ = graph_.size();
  const int before = graph_.size();
  const auto is_large = [&](int since) { return graph_.size() - since > most_nodes_of_a_value; };
  if (++depth_ < deepest_formula && graph_.size() < most_nodes && !is_large(first_node_ + most_nodes_of_a_value))
    expr = own.source == none ? of_argument(value)
           : own.is_argument  ? of_loop_argument(value, at)
                              : of_result(value, at);
  --depth_;
  const bool is_index = own.type.pointers == 0 && own.source != none && !own.is_argument;
  if (is_index && is_large(before)) {
    expr = none;
    first_node_ = graph_.size();
  }
  const bool lost =
      expr == none || graph_[expr].depth > deepest_formula || (graph_[expr].fn == Fn::opaque && !own.type.is_float());
  return known_[{value, at}] = lost ? unknown(value, at) : expr;
}

Expr Translator::operand(const Op& op, std::size_t place, const Coordinates& at) {
  return translate(op.operands[place], program_.type(op.operands[place]).is_tensor() ? at : Coordinates());
}

Expr Translator::of_argument(ValueId value) {
  const Binding& binding = bindings_[program_.values[value].place];
  const Type& type = program_.type(value);
  if (type.pointers > 0 || type.descriptor_rank > 0) {
    const ArrayArgument* array = launch_.arguments[binding.argument].array();
    return graph_.constant(buffer_address(binding.argument) + array->offset_bytes, binding.argument);
  }
  return graph_.constant(std::visit([](auto number) { return std::bit_cast<Count>(number); }, binding.number));
}

Expr Translator::of_result(ValueId value, const Coordinates& at) {
  const Variable& own = program_.values[value];
  const Op& op = program_.ops[own.source];
  if (moves_elements(op.code)) return of_move(op, own.place, at);
  if (op.code == Opcode::compare) return of_comparison(op, at);
  if (op.code == Opcode::select) {
    const Expr condition = operand(op, 0, at);
    const Expr yes = operand(op, 1, at);
    return graph_.select(condition, yes, operand(op, 2, at));
  }
  if (is_elementwise(op.code) && !op.operands.empty())
    return own.type.is_float() || program_.type(op.operands.front()).is_float() ? of_reals(op, at)
                                                                                : of_integers(op, at);
  if (is_loop(op.code)) {
    const Expr inside = translate(op.exits[own.place], at);
    const int counter = counter_of(own.source);
    if ((graph_[inside].variables & only(counter)) == 0) return inside;
    return graph_.add(
        {.fn = Fn::at, .a = inside, .b = runs_of(own.source), .variable = counter, .array = graph_[inside].array});
  }
  switch (op.code) {
    case Opcode::constant:
      return graph_.constant(own.type.is_float() ? std::bit_cast<Count>(op.real) : op.number);
    case Opcode::undefined:
      return zero_;
    case Opcode::program_id:
      return variables_[op.number];
    case Opcode::num_programs:
      return graph_.constant(launch_.grid[op.number]);
    case Opcode::make_range:
      return graph_.with(Fn::add, at.front(), op.number);
    case Opcode::load:
      return of_load(own.source, at);
    case Opcode::atomic:
      return own.type.is_float() ? none : of_atomic(own.source);
    case Opcode::reduce:
    case Opcode::scan:
      return of_fold(own.source, at);
    case Opcode::gather: {
      Coordinates from = at;
      from[op.number] = operand(op, 1, at);
      return translate(op.operands.front(), from);
    }
    default:
      return none;
  }
}

Expr Translator::flattened(const Coordinates& at, const std::vector<int>& shape) {
  Expr index = zero_;
  for (std::size_t place = 0; place < at.size(); ++place)
    index = graph_.make(Fn::add, graph_.with(Fn::multiply, index, shape[place]), at[place]);
  return index;
}

Translator::Coordinates Translator::reshaped(const Coordinates& at, const std::vector<int>& from,
                                             const std::vector<int>& to) {
  Coordinates found(to.size(), zero_);
  const auto is_long = [](int side) { return side > 1; };
  std::vector<int> sides;
  Coordinates kept;
  for (std::size_t place = 0; place < from.size(); ++place) {
    if (!is_long(from[place])) continue;
    sides.push_back(from[place]);
    kept.push_back(at[place]);
  }
  Expr rest = none;
  for (std::size_t place = to.size(); place-- > 0;) {
    if (!is_long(to[place])) continue;
    if (rest == none && !sides.empty() && sides.back() == to[place]) {
      found[place] = kept.back();
      kept.pop_back();
      sides.pop_back();
      continue;
    }
    if (rest == none) rest = flattened(kept, sides);
    found[place] =
        std::any_of(to.begin(), to.begin() + place, is_long) ? graph_.with(Fn::remainder, rest, to[place]) : rest;
    rest = graph_.with(Fn::divide, rest, to[place]);
  }
  return found;
}

Expr Translator::of_move(const Op& op, int result, const Coordinates& at) {
  const std::vector<int>& from = program_.type(op.operands.front()).shape;
  const std::vector<int>& to = program_.type(op.results.front()).shape;
  Coordinates before = at;
  if (op.code == Opcode::splat) {
    before.clear();
  } else if (op.code == Opcode::broadcast) {
    for (std::size_t place = 0; place < from.size(); ++place) before[place] = from[place] == 1 ? zero_ : at[place];
  } else if (op.code == Opcode::trans) {
    for (std::size_t place = 0; place < from.size(); ++place) before[op.order[place]] = at[place];
  } else if (op.code == Opcode::split) {
    std::vector<int> pairs = to;
    pairs.push_back(2);
    before.push_back(graph_.constant(result));
    before = reshaped(before, pairs, from);
  } else if (op.code == Opcode::cat || op.code == Opcode::join) {
    std::vector<int> pairs = from;
    const bool leads = op.code == Opcode::cat;
    pairs.insert(leads ? pairs.begin() : pairs.end(), 2);
    before = reshaped(at, to, pairs);
    const Expr second = leads ? before.front() : before.back();
    before.erase(leads ? before.begin() : before.end() - 1);
    const Expr other = translate(op.operands[1], before);
    return graph_.select(second, other, translate(op.operands[0], before));
  } else {
    before = reshaped(at, to, from);
  }
  return translate(op.operands.front(), before);
}

// What a step adds to a carried value, if that is the same in every step.
Expr Translator::increase_of(ValueId carried, const Coordinates& at) {
  const Variable& own = program_.values[carried];
  Expr increase = zero_;
  for (ValueId next = program_.ops[own.source].yields[own.place]; next != carried;) {
    const Op* op = program_.maker(next);
    const bool sums =
        op != nullptr && (op->code == Opcode::add || op->code == Opcode::add_pointer || op->code == Opcode::subtract);
    if (!sums || !program_.contains(own.source, program_.values[next].source) || own.type.is_float()) return none;
    const auto is_fixed = [&](int place) { return program_.values[op->operands[place]].varies_in < own.source; };
    const int fixed = is_fixed(1) ? 1 : 0;
    if (!is_fixed(fixed) || (fixed == 0 && op->code != Opcode::add)) return none;
    const Count unit = op->code == Opcode::add_pointer ? own.type.pointee_bytes() : op->code == Opcode::add ? 1 : -1;
    increase = graph_.make(Fn::add, increase, graph_.with(Fn::multiply, operand(*op, fixed, at), unit));
    next = op->operands[1 - fixed];
  }
  return increase;
}

Expr Translator::of_loop_argument(ValueId value, const Coordinates& at) {
  const Variable& own = program_.values[value];
  const Op& loop = program_.ops[own.source];
  if (!is_loop(loop.code)) return none;
  const int counter = counter_of(own.source);
  const auto from = [&](Expr first, Expr increase) {
    return graph_.make(Fn::add, first, graph_.make(Fn::multiply, variables_[counter], increase));
  };
  if (own.place == std::ssize(loop.yields)) {
    const Expr first = translate(loop.operands[0], {});
    return from(first, translate(loop.operands[2], {}));
  }
  if (own.type.is_float()) return none;
  const Expr first = translate(program_.first_value(loop, own.place), at);
  if (const Expr increase = increase_of(value, at); increase != none) return from(first, increase);
  if (graph_.slots.size() == most_slots) return first;

  Node node{.fn = Fn::carried,
            .number = std::ssize(graph_.slots),
            .variables = 2 * only(counter) - 1,
            .guesses = graph_[first].guesses,
            .array = graph_[first].array,
            .recurs = true};
  for (const Expr coordinate : at) node.variables |= graph_[coordinate].variables;
  graph_.slots.push_back({own.source, counter, first, first});
  const Expr carried = known_[{value, at}] = graph_.add(node);
  const Expr next = translate(loop.yields[own.place], at);
  graph_.slots[node.number].next = next;
  // Only now is it known what the value rests on.
  return graph_.add({.fn = Fn::select, .a = zero_, .b = next, .c = carried, .array = node.array});
}

}  // namespace tilecast::triton
