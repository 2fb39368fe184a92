// The formulas of elementwise operations and of reductions.
#include <bit>

#include "triton/follow/translator.hpp"

namespace tilecast::triton {
namespace {

std::optional<Fn> function_of(Opcode code) {
  constexpr std::array functions{Fn::add,       Fn::add,        Fn::subtract,   Fn::multiply, Fn::divide,
                                 Fn::remainder, Fn::minimum,    Fn::maximum,    Fn::bit_and,  Fn::bit_or,
                                 Fn::bit_xor,   Fn::shift_left, Fn::shift_right};
  if (code < Opcode::add || code > Opcode::shift_right) return std::nullopt;
  return functions[static_cast<int>(code) - static_cast<int>(Opcode::add)];
}

}  // namespace

// Integers are held with their sign extended, but for truth values, which are 0 or 1.
Expr Translator::unsigned_if(bool is_unsigned, Expr expr, int bits) {
  return is_unsigned && bits > 1 && bits < 64 ? graph_.with(Fn::bit_and, expr, (Count{1} << bits) - 1) : expr;
}

Expr Translator::of_integers(const Op& op, const Coordinates& at) {
  const Type& from = program_.type(op.operands.front());
  const Type& to = program_.type(op.results.front());
  const auto in = [&](std::size_t place) { return unsigned_if(op.is_unsigned, operand(op, place, at), from.bits()); };
  if (op.code == Opcode::resize && to.bits() < 32 && to.bits() < from.bits()) {
    if (to.bits() == 1) return graph_.with(Fn::bit_and, in(0), 1);
    return graph_.with(Fn::shift_right, graph_.with(Fn::shift_left, in(0), 64 - to.bits()), 64 - to.bits());
  }
  if (op.code == Opcode::resize || op.code == Opcode::bitcast) {
    const Expr same = in(0);
    const bool is_guessed_address =
        op.name == "tt.int_to_ptr" && graph_[same].array == none && graph_[same].guesses != 0;
    return is_guessed_address ? graph_.with(Fn::multiply, same, Count{1} << 24) : same;
  }
  if (op.code == Opcode::absolute) return graph_.make(Fn::maximum, in(0), graph_.make(Fn::subtract, zero_, in(0)));
  const std::optional<Fn> fn = function_of(op.code);
  if (!fn) return none;
  const Expr left = in(0);
  const Expr right = in(1);
  if (op.code == Opcode::add_pointer)
    return graph_.make(Fn::add, left, graph_.with(Fn::multiply, right, to.pointee_bytes()));
  const std::optional<Count> by = graph_.value_of(right);
  if (op.code == Opcode::shift_left && by >= 0 && by < 62) return graph_.with(Fn::multiply, left, Count{1} << *by);
  if (op.code == Opcode::bit_and && to.bits() == 1 && (by == 1 || graph_.value_of(left) == 1))
    return by == 1 ? left : right;
  return graph_.make(*fn, left, right);
}

// Kernels that resample compute their indices in floating point.
Expr Translator::of_reals(const Op& op, const Coordinates& at) {
  const Type& from = program_.type(op.operands.front());
  const Type& to = program_.type(op.results.front());
  const auto is = [&](std::string_view part) {
    return op.code == Opcode::function && op.name.find(part) != std::string_view::npos;
  };
  const bool is_arithmetic = op.code >= Opcode::add && op.code <= Opcode::maximum && op.code != Opcode::remainder;
  if (!is_arithmetic && op.code != Opcode::convert && !is("floor") && !is("ceil")) return none;
  const Expr left = operand(op, 0, at);
  if (graph_[left].fn == Fn::opaque) return none;
  if (op.code == Opcode::convert)
    return from.is_float() == to.is_float() ? left
                                            : graph_.make(to.is_float() ? Fn::to_real : Fn::to_whole, left, zero_);
  const auto negated = [&](Expr value) { return graph_.make(Fn::real_subtract, zero_, value); };
  if (is("floor")) return graph_.make(Fn::real_floor, left, zero_);
  if (is("ceil")) return negated(graph_.make(Fn::real_floor, negated(left), zero_));
  const Expr right = operand(op, 1, at);
  if (op.code == Opcode::minimum || op.code == Opcode::maximum) {
    const Expr less = graph_.make(Fn::real_less, left, right);
    return op.code == Opcode::minimum ? graph_.select(less, left, right) : graph_.select(less, right, left);
  }
  return graph_.make(op.code == Opcode::subtract   ? Fn::real_subtract
                     : op.code == Opcode::multiply ? Fn::real_multiply
                     : op.code == Opcode::divide   ? Fn::real_divide
                                                   : Fn::real_add,
                     left, right);
}

Expr Translator::of_comparison(const Op& op, const Coordinates& at) {
  const Type& type = program_.type(op.operands.front());
  Expr left = unsigned_if(op.is_unsigned, operand(op, 0, at), type.bits());
  Expr right = unsigned_if(op.is_unsigned, operand(op, 1, at), type.bits());
  const auto is = [&](std::string_view relation) { return op.word.ends_with(relation); };
  if (is("gt") || is("le")) std::swap(left, right);
  const Expr holds = graph_.make(is("eq") || is("ne") ? Fn::equal
                                 : type.is_float()    ? Fn::real_less
                                                      : Fn::less,
                                 left, right);
  return is("ne") || is("le") || is("ge") ? graph_.with(Fn::bit_xor, holds, 1) : holds;
}

Expr Translator::of_fold(OpId id, const Coordinates& at) {
  const Op& op = program_.ops[id];
  const std::optional<Fn> combiner = op.end == id + 2 ? function_of(program_.ops[id + 1].code) : std::nullopt;
  const Type& type = program_.type(op.operands.front());
  if (!combiner || op.operands.size() > 1 || type.is_float() || variable::folded + folds_ == variable::count)
    return none;
  const int runner = variable::folded + folds_++;
  Coordinates from = at;
  Expr first = zero_;
  Expr end = graph_.constant(type.shape[op.number]);
  if (op.code == Opcode::reduce) {
    from.insert(from.begin() + op.number, variables_[runner]);
  } else {
    (op.is_reversed ? first : end) = graph_.with(Fn::add, at[op.number], op.is_reversed ? 0 : 1);
    from[op.number] = variables_[runner];
  }
  const Expr each = translate(op.operands.front(), from);
  --folds_;
  return graph_.add({.fn = Fn::fold, .a = each, .b = end, .c = first, .variable = runner, .combiner = *combiner});
}

}  // namespace tilecast::triton
