#include "triton/follow/evaluator.hpp"

#include <algorithm>
#include <bit>

namespace tilecast::triton {
namespace {

/// The finaliser of SplitMix64.
std::uint64_t scrambled(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31U);
}

}  // namespace

Count Evaluator::operator()(Expr expr) {
  if (std::ssize(known_) != graph_.size()) known_.resize(graph_.size());
  if (in_slots_.size() != graph_.slots.size()) {
    in_slots_.resize(graph_.slots.size());
    recurrences_.clear();
  }
  return value_of(expr);
}

void Evaluator::set(int variable, Count value) {
  if (point_[variable] == value) return;
  point_[variable] = value;
  changed_[variable] = ++clock_;
}

void Evaluator::move_to(const Point& point) {
  for (int variable = 0; variable < variable::folded; ++variable) set(variable, point[variable]);
}

void Evaluator::forget(bool largest) {
  largest_ = largest;
  std::ranges::fill(known_, Known{});
  recurrences_.clear();
}

bool Evaluator::is_older(std::uint64_t time, Variables variables) const {
  for (; variables != 0; variables &= variables - 1) {
    if (changed_[std::countr_zero(variables)] > time) return true;
  }
  return time == 0;
}

Count Evaluator::value_of(Expr expr) {
  const Node& node = graph_[expr];
  if (node.fn <= Fn::opaque) return node.fn == Fn::variable ? point_[node.variable] : node.number;
  // Formulas that bind variables within one another can take any time. In the end they keep their last values.
  const bool is_kept = effort_ > 4 * most_effort && node.fn >= Fn::at && known_[expr].at != 0;
  if (!is_kept && is_older(known_[expr].at, node.variables)) {
    const Count value = work_out(node);
    known_[expr] = {value, clock_};
    ++effort_;
  }
  return known_[expr].value;
}

Count Evaluator::work_out(const Node& node) {
  if (node.fn < Fn::select) {
    const Count left = value_of(node.a);
    return apply(node.fn, left, value_of(node.b));
  }
  switch (node.fn) {
    case Fn::select:
      return value_of(value_of(node.a) != 0 ? node.b : node.c);
    case Fn::read:
      return read(value_of(node.a));
    case Fn::guess:
      return guessed(guesses_[node.number], value_of(node.a));
    case Fn::trips: {
      const Count distance = value_of(node.a);
      const Count step = value_of(node.b);
      if (distance <= 0) return 0;
      return step <= 0 || (distance - 1) / step >= max_dimension ? never_ends(node) : (distance - 1) / step + 1;
    }
    case Fn::carried:
      return carried(node);
    case Fn::at: {
      const Count before = point_[node.variable];
      set(node.variable, value_of(node.b));
      const Count value = value_of(node.a);
      set(node.variable, before);
      return value;
    }
    case Fn::fold:
      return folded(node);
    default:
      return first_false(node);
  }
}

Count Evaluator::read(Count address) const {
  const int argument = argument_at(address);
  const ArrayArgument* array =
      argument >= 0 && argument < std::ssize(arguments_) ? arguments_[argument].array() : nullptr;
  if (array == nullptr || !array->contents) return 0;
  const Count index = (address - buffer_address(argument) - array->offset_bytes) / array->element_bytes;
  return index >= 0 && index < std::ssize(array->contents->values) ? array->contents->values[index] : 0;
}

Count Evaluator::guessed(const Guess& guess, Count key) const {
  if (guess.role == Guess::Role::length) return guess.scale;
  if (guess.role == Guess::Role::offsets) return apply(Fn::multiply, key, guess.scale);
  return largest_ ? guess.scale - 1 : static_cast<Count>(scrambled(static_cast<std::uint64_t>(key) + 1) % guess.scale);
}

// All the slots of a loop go forward together, from where they were last if nothing around the loop has changed.
Count Evaluator::carried(const Node& node) {
  const Slot& wanted = graph_.slots[node.number];
  Recurrence& loop = recurrences_[wanted.loop];
  if (loop.running) return in_slots_[node.number];
  for (int slot = 0; loop.started == 0 && slot < std::ssize(graph_.slots); ++slot) {
    const Slot& other = graph_.slots[slot];
    if (other.loop != wanted.loop) continue;
    loop.slots.push_back(slot);
    loop.outside |= (graph_[other.first].variables | graph_[other.next].variables) & ~only(wanted.counter);
  }
  const Count target = point_[wanted.counter];
  loop.running = true;
  if (is_older(loop.started, loop.outside) || loop.step > target) {
    for (const int slot : loop.slots) in_slots_[slot] = value_of(graph_.slots[slot].first);
    loop.step = 0;
  }
  std::vector<Count> next(loop.slots.size());
  for (; loop.step < target && !is_spent(); ++loop.step, ++effort_) {
    point_[wanted.counter] = loop.step;
    changed_[wanted.counter] = ++clock_;
    std::ranges::transform(loop.slots, next.begin(), [&](int slot) { return value_of(graph_.slots[slot].next); });
    for (std::size_t at = 0; at < next.size(); ++at) in_slots_[loop.slots[at]] = next[at];
  }
  set(wanted.counter, target);
  loop.started = clock_;
  loop.running = false;
  return in_slots_[node.number];
}

Count Evaluator::folded(const Node& node) {
  const Count before = point_[node.variable];
  const Count first = value_of(node.c);
  const Count end = value_of(node.b);
  set(node.variable, first);
  Count value = value_of(node.a);
  for (Count index = first; index < end - 1 && !is_spent(); ++effort_) {
    set(node.variable, ++index);
    value = apply(node.combiner, value, value_of(node.a));
  }
  set(node.variable, before);
  return value;
}

// A condition that a formula gives is taken to stay false once it is, so that its end can be found by halving.
Count Evaluator::first_false(const Node& node) {
  const Count before = point_[node.variable];
  const auto goes_on = [&](Count step) {
    set(node.variable, step);
    ++effort_;
    return value_of(node.a) != 0;
  };
  if (polls(node)) {
    const bool enters = goes_on(0);
    set(node.variable, before);
    return enters ? 1 : 0;
  }
  constexpr Count one_by_one = 64;
  const bool recurs = graph_[node.a].recurs || (graph_[node.a].by_data & only(node.variable)) != 0;
  const Count limit = recurs ? longest_recurrence : max_dimension;
  Count reached = -1;
  Count step = 0;
  for (; step < limit && !(recurs && is_spent()) && goes_on(step);
       step = recurs || step < one_by_one ? step + 1 : 2 * step)
    reached = step;
  if (step >= limit) {
    step = never_ends(node);
  } else if (recurs && is_spent()) {
    step = last_trips_.contains(node.a) ? last_trips_[node.a] : step > 0 ? never_ends(node) : 1;
  } else {
    while (step - reached > 1) (goes_on((reached + step) / 2) ? reached : step) = (reached + step) / 2;
  }
  set(node.variable, before);
  return last_trips_[node.a] = step;
}

// What a loop waits for from other programs is taken to be there at its first look.
bool Evaluator::polls(const Node& node) const {
  for (std::uint64_t rest = node.guesses; rest != 0; rest &= rest - 1) {
    if (guesses_[std::countr_zero(rest)].is_polled) return true;
  }
  return false;
}

// A loop that only a guess keeps going is taken to run once.
Count Evaluator::never_ends(const Node& node) {
  if (node.guesses == 0 && !endless_line_) endless_line_ = static_cast<int>(node.number);
  return 1;
}

}  // namespace tilecast::triton
