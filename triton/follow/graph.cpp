#include "triton/follow/graph.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tilecast::triton {
namespace {

Count apply_to_reals(Fn fn, double left, double right) {
  constexpr double largest = 0x1p62;
  const auto bits = [](double value) { return std::bit_cast<Count>(value); };
  switch (fn) {
    case Fn::real_add:
      return bits(left + right);
    case Fn::real_subtract:
      return bits(left - right);
    case Fn::real_multiply:
      return bits(left * right);
    case Fn::real_divide:
      return bits(right == 0 ? 0 : left / right);
    case Fn::real_less:
      return left < right ? 1 : 0;
    case Fn::real_floor:
      return bits(std::floor(left));
    default:
      return std::abs(left) < largest ? static_cast<Count>(left) : 0;
  }
}

}  // namespace

// Sums and products wrap round, as the GPU's do.
Count apply(Fn fn, Count left, Count right) {
  const auto first = static_cast<std::uint64_t>(left);
  const auto second = static_cast<std::uint64_t>(right);
  switch (fn) {
    case Fn::add:
      return static_cast<Count>(first + second);
    case Fn::subtract:
      return static_cast<Count>(first - second);
    case Fn::multiply:
      return static_cast<Count>(first * second);
    case Fn::divide:
      return right == 0 ? 0 : right == -1 ? static_cast<Count>(-first) : left / right;
    case Fn::remainder:
      return right == 0 || right == -1 ? 0 : left % right;
    case Fn::minimum:
      return std::min(left, right);
    case Fn::maximum:
      return std::max(left, right);
    case Fn::bit_and:
      return static_cast<Count>(first & second);
    case Fn::bit_or:
      return static_cast<Count>(first | second);
    case Fn::bit_xor:
      return static_cast<Count>(first ^ second);
    case Fn::shift_left:
      return static_cast<Count>(first << (second & 63U));
    case Fn::shift_right:
      return left >> (second & 63U);
    case Fn::less:
      return left < right ? 1 : 0;
    case Fn::equal:
      return left == right ? 1 : 0;
    case Fn::to_real:
      return std::bit_cast<Count>(static_cast<double>(left));
    default:
      return apply_to_reals(fn, std::bit_cast<double>(left), std::bit_cast<double>(right));
  }
}

Expr Graph::constant(Count value, int array) { return add({.number = value, .array = array}); }
Expr Graph::variable(int which) { return add({.fn = Fn::variable, .variable = which, .variables = only(which)}); }
Expr Graph::opaque() { return add({.fn = Fn::opaque}); }

std::optional<Count> Graph::value_of(Expr expr) const {
  return nodes_[expr].fn == Fn::constant ? std::optional(nodes_[expr].number) : std::nullopt;
}

Expr Graph::make(Fn fn, Expr left, Expr right) {
  if (nodes_[left].fn == Fn::opaque) return left;
  if (nodes_[right].fn == Fn::opaque) return right;
  const std::optional<Count> first = value_of(left);
  const std::optional<Count> second = value_of(right);
  const int array = fn == Fn::add || fn == Fn::subtract ? std::max(nodes_[left].array, nodes_[right].array) : none;
  if (first && second) return constant(apply(fn, *first, *second), array);
  const bool sums = fn == Fn::add || fn == Fn::bit_or || fn == Fn::bit_xor;
  if (((sums || fn == Fn::subtract) && second == 0) || ((fn == Fn::multiply || fn == Fn::divide) && second == 1))
    return left;
  if ((sums && first == 0) || (fn == Fn::multiply && first == 1)) return right;
  if (((fn == Fn::multiply || fn == Fn::bit_and) && (first == 0 || second == 0)) ||
      (fn == Fn::remainder && second == 1))
    return constant(0);
  return add({.fn = fn, .a = left, .b = right, .array = array});
}

Expr Graph::select(Expr condition, Expr yes, Expr no) {
  if (const auto known = value_of(condition)) return *known != 0 ? yes : no;
  if (nodes_[yes].fn == Fn::opaque || yes == no) return yes;
  if (nodes_[no].fn == Fn::opaque) return no;
  return add({.fn = Fn::select, .a = condition, .b = yes, .c = no, .array = nodes_[yes].array});
}

Expr Graph::add(Node node) {
  const bool binds = node.fn == Fn::at || node.fn == Fn::fold || node.fn == Fn::until;
  for (const Expr operand : {node.a, node.b, node.c}) {
    if (operand == none) continue;
    const Node& part = nodes_[operand];
    const Variables free = binds && operand == node.a ? ~only(node.variable) : ~Variables{0};
    node.variables |= part.variables & free;
    node.curved |= part.curved & free;
    node.by_data |= part.by_data & free;
    node.guesses |= part.guesses;
    node.recurs = node.recurs || part.recurs;
    node.depth = std::max(node.depth, part.depth + 1);
    if (node.table == none && node.fn != Fn::guess && (node.fn != Fn::select || operand != node.a))
      node.table = part.table;
  }
  if (node.fn == Fn::multiply) {
    node.curved |= nodes_[node.a].variables & nodes_[node.b].variables;
  } else if (node.fn != Fn::add && node.fn != Fn::subtract && node.fn != Fn::variable) {
    node.curved = node.variables;
  }
  if (node.fn == Fn::read || node.fn == Fn::guess) node.by_data = node.variables;
  nodes_.push_back(node);
  return size() - 1;
}

std::vector<Expr> Graph::parts_of(Expr expr) const {
  std::vector<bool> seen(expr + 1);
  std::vector<Expr> parts{expr};
  for (std::size_t next = 0; next < parts.size(); ++next) {
    const Node& node = nodes_[parts[next]];
    for (const Expr operand : {node.a, node.b, node.c}) {
      if (operand == none || seen[operand]) continue;
      seen[operand] = true;
      parts.push_back(operand);
    }
  }
  return parts;
}

}  // namespace tilecast::triton
