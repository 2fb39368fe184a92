#include "triton/ir/reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/input/text.hpp"
#include "triton/ir/checks.hpp"
#include "triton/ir/statement.hpp"

namespace tilecast::triton {
namespace {

constexpr int deepest_nest = 128;  // of regions and calls together

using Values = std::vector<ValueId>;

/// Values that arrive somewhere if a condition holds. It is `none` if they always do.
struct Arrival {
  ValueId condition = none;
  Values values;
};

/// A run of operations that is entered only at its label.
struct BasicBlock {
  const Clause* label = nullptr;
  std::span<const Clause> clauses;
  int unseen_ways_in = 0;
  std::vector<Arrival> arrivals;
};

struct Parameter {
  std::string_view name;
  const Token* type;
  std::span<const Token> rest;
};

/// Of a function or a label.
std::vector<Parameter> parameters_of(const Clause& clause) {
  std::vector<Parameter> parameters;
  const std::span<const Token> tokens = clause.tokens;
  for (std::size_t at = 0; at + 2 < tokens.size(); ++at) {
    if (tokens[at].kind != Token::Kind::value || !tokens[at + 1].is(":")) continue;
    std::size_t end = at + 3;
    while (end < tokens.size() && tokens[end].kind != Token::Kind::value && tokens[end].depth > 0) ++end;
    parameters.push_back({tokens[at].text, &tokens[at + 2], tokens.subspan(at + 3, end - at - 3)});
  }
  return parameters;
}

std::string_view symbol_in(std::span<const Token> tokens) {
  const auto found = std::ranges::find_if(tokens, [](const Token& token) { return token.text.starts_with('@'); });
  return found == tokens.end() ? "" : found->text.substr(1);
}

class Reader {
 public:
  explicit Reader(Program& program) : program_(program) {}

  void read(const std::vector<Clause>& clauses) {
    find_functions(clauses);
    if (kernel_ == nullptr) refuse_at(program_.file, 1, "it holds no public tt.func; give the kernel's .ttir file");
    program_.name = symbol_in(kernel_->tokens);
    program_.location = kernel_->tokens.back().text;
    line_ = kernel_->line;
    for (const auto& [name, token, rest] : parameters_of(*kernel_)) {
      const ValueId value = new_argument(type_of(*token), none, std::ssize(program_.arguments));
      if (program_.type(value).is_tensor()) refuse("a kernel takes no tensors, only scalars, pointers and descriptors");
      program_.values[value].promises = promises_in(rest);
      program_.arguments.push_back(value);
      program_.argument_names.push_back(name.substr(1));
      names_[std::string(name)] = value;
    }
    read_region(kernel_->regions.front());
  }

 private:
  void find_functions(const std::vector<Clause>& clauses) {
    for (const Clause& clause : clauses) {
      const bool is_function = clause.tokens.front().is("tt.func");
      if (!is_function && !clause.tokens.front().is("module")) {
        refuse_at(program_.file, clause.line,
                  "this is not TTIR; give the kernel's .ttir file from Triton's cache, or kernel.asm[\"ttir\"]");
      }
      if (clause.regions.empty()) continue;
      if (!is_function) {
        find_functions(clause.regions.front());
        continue;
      }
      functions_[symbol_in(clause.tokens)] = &clause;
      if (clause.has("private")) continue;
      if (kernel_ != nullptr) refuse_at(program_.file, clause.line, "this is a second kernel; give each a file");
      kernel_ = &clause;
    }
  }

  [[noreturn]] void refuse(const std::string& cause) const {
    refuse_at(program_.file, line_, cause + "; give the file as Triton wrote it");
  }

  Type type_of(const Token& token) const {
    auto type = parse_type(token.text);
    if (!type) refuse(quote(token.text) + " is no type of TTIR");
    return std::move(*type);
  }

  ValueId named(const Token& token) const {
    const auto found = names_.find(std::string(token.text));
    if (found == names_.end()) refuse(quote(token.text) + " is not defined");
    return found->second;
  }

  Values values_in(std::span<const Token> tokens) const {
    Values values;
    for (const Token& token : tokens) {
      if (token.kind == Token::Kind::value) values.push_back(named(token));
    }
    return values;
  }

  void give_names(const std::vector<std::string>& names, const Values& values) {
    if (names.size() != values.size()) refuse(fmt::format("{} values have {} names", values.size(), names.size()));
    for (std::size_t at = 0; at < names.size(); ++at) names_[names[at]] = values[at];
  }

  void give_names(const Clause& header, const Values& values) {
    std::vector<std::string> names;
    for (const Parameter& parameter : parameters_of(header)) names.emplace_back(parameter.name);
    give_names(names, values);
  }

  ValueId new_argument(Type type, OpId source, std::ptrdiff_t place) {
    program_.values.push_back({std::move(type), source, static_cast<int>(place), true});
    return static_cast<ValueId>(program_.values.size()) - 1;
  }

  /// What is added until `close` is nested in it.
  OpId open(Op op) {
    if (program_.size() == most_operations || std::ssize(program_.values) > Count{2} * most_operations)
      refuse_at(program_.file, line_, "the kernel has over 100,000 operations; unroll less of it");
    op.parent = std::exchange(parent_, program_.size());
    op.line = line_;
    program_.ops.push_back(std::move(op));
    return parent_;
  }

  const Values& close(OpId id, std::vector<Type> result_types) {
    Op& op = program_.ops[id];
    for (Type& type : result_types) {
      op.results.push_back(static_cast<ValueId>(program_.values.size()));
      program_.values.push_back({std::move(type), id, static_cast<int>(op.results.size()) - 1});
    }
    op.end = program_.size();
    parent_ = op.parent;
    line_ = op.line;
    if (!is_well_formed(op, program_)) refuse(fmt::format("the types of this {} do not suit it", op.name));
    return op.results;
  }

  ValueId make_up(Opcode code, Values operands, Type type, Count number = 0) {
    const OpId id =
        open({.code = code, .name = "branch", .operands = std::move(operands), .number = number, .is_made_up = true});
    return close(id, {std::move(type)}).front();
  }

  ValueId logic(Opcode code, ValueId first, ValueId second) {
    return make_up(code, {first, second}, {.element_bits = 1});
  }
  ValueId both(ValueId first, ValueId second) { return first == none ? second : logic(Opcode::bit_and, first, second); }
  ValueId negation(ValueId condition) {
    return logic(Opcode::bit_xor, condition, make_up(Opcode::constant, {}, {.element_bits = 1}, 1));
  }

  Values merged(const std::vector<Arrival>& arrivals) {
    Values values = arrivals.empty() ? Values() : arrivals.back().values;
    for (const Arrival& arrival : std::span(arrivals).first(std::max<std::size_t>(arrivals.size(), 1) - 1)) {
      if (arrival.values.size() != values.size()) refuse("two branches give different numbers of values");
      for (std::size_t at = 0; at < values.size() && arrival.condition != none; ++at)
        values[at] =
            make_up(Opcode::select, {arrival.condition, arrival.values[at], values[at]}, program_.type(values[at]));
    }
    return values;
  }

  template <typename Read>
  void guarded(ValueId condition, const Read& read) {
    if (condition == none) return read();
    const OpId id = open({.code = Opcode::guard, .name = "branch", .operands = {condition}});
    read();
    close(id, {});
  }

  /// Gives what its terminators give. The first label's arguments must have their names.
  Values read_region(std::span<const Clause> clauses) {
    if (++nest_ > deepest_nest)
      refuse_at(program_.file, line_, "calls and regions nest over 128 deep; end the recursion");
    std::vector<BasicBlock> blocks(1);
    std::unordered_map<std::string_view, std::size_t> labels;
    for (const Clause& clause : clauses) {
      if (!clause.is_label()) {
        auto& own = blocks.back().clauses;
        own = {own.empty() ? &clause : own.data(), own.size() + 1};
      } else if (&clause != clauses.data()) {
        labels[clause.tokens.front().text] = blocks.size();
        blocks.push_back({&clause});
      }
    }
    const auto block_named = [&](const Token& label) -> BasicBlock& {
      if (!labels.contains(label.text)) refuse(quote(label.text) + " labels no later block");
      return blocks[labels[label.text]];
    };
    for (const BasicBlock& block : blocks) {
      if (block.clauses.empty()) continue;
      line_ = block.clauses.back().line;
      for (const Token& token : block.clauses.back().tokens) {
        if (token.kind == Token::Kind::label) ++block_named(token).unseen_ways_in;
      }
    }

    std::vector<Arrival> ends;
    for (std::vector<BasicBlock*> ready{blocks.data()}; !ready.empty();) {
      const BasicBlock& block = *ready.back();
      ready.pop_back();
      for (auto& [label, arrival] : read_block(block)) {
        BasicBlock* next = label == nullptr ? nullptr : &block_named(*label);
        (next == nullptr ? ends : next->arrivals).push_back(std::move(arrival));
        if (next != nullptr && --next->unseen_ways_in == 0) ready.push_back(next);
      }
    }
    if (std::ranges::any_of(
            blocks, [](const BasicBlock& block) { return block.unseen_ways_in > 0 && !block.arrivals.empty(); }))
      refuse("its branches make a loop, which Triton writes as scf.for or scf.while");
    --nest_;
    return merged(ends);
  }

  /// Gives the ways out of it, each with its label if it stays in the region.
  std::vector<std::pair<const Token*, Arrival>> read_block(const BasicBlock& block) {
    ValueId reached = block.arrivals.empty() ? none : block.arrivals.front().condition;
    for (std::size_t way = 1; way < block.arrivals.size() && reached != none; ++way) {
      const ValueId other = block.arrivals[way].condition;
      reached = other == none ? none : logic(Opcode::bit_or, reached, other);
    }
    if (block.label != nullptr) give_names(*block.label, merged(block.arrivals));
    std::optional<Statement> last;
    guarded(reached, [&] {
      for (const Clause& clause : block.clauses) {
        line_ = clause.line;
        if (++statements_ > 2 * most_operations)
          refuse_at(program_.file, line_, "the kernel has over 100,000 operations; unroll less of it");
        read_statement(last.emplace(clause, program_.file));
      }
    });
    const Opcode ending = last ? last->operation().code : Opcode::hint;
    if (ending != Opcode::branch)
      return {{nullptr, {reached, ending == Opcode::terminator ? values_in(last->head()) : Values()}}};

    std::vector<std::pair<const Token*, Arrival>> ways;
    ValueId condition = none;
    for (const Token& token : last->head()) {
      if (token.kind == Token::Kind::value) {
        ways.empty() ? void(condition = named(token)) : ways.back().second.values.push_back(named(token));
      } else if (token.kind == Token::Kind::label) {
        const ValueId taken =
            condition == none ? reached : both(reached, ways.empty() ? condition : negation(condition));
        ways.push_back({&token, {taken}});
      }
    }
    return ways;
  }

  void read_statement(const Statement& statement) {
    const Opcode code = statement.operation().code;
    if (code == Opcode::terminator || code == Opcode::branch) return;
    const std::size_t regions =
        code == Opcode::while_loop ? 2 : is_loop(code) || has_combiner(code) || code == Opcode::conditional;
    if (statement.clause().regions.size() < regions) refuse("the operation lacks its region");
    const Values results = is_loop(code)                 ? read_loop(statement)
                           : code == Opcode::conditional ? read_conditional(statement)
                           : code == Opcode::call        ? read_call(statement)
                                                         : read_plain(statement);
    line_ = statement.clause().line;
    give_names(statement.result_names(), results);
    const Promises promises = promises_in(statement.clause().tokens);
    if (promises.divisibility.empty() && promises.contiguity.empty() && promises.constancy.empty()) return;
    for (const ValueId result : results) program_.values[result].promises = promises;
  }

  Values operands_of(const Statement& statement) const {
    Values operands = values_in(statement.head());
    if (std::ssize(operands) < statement.operation().operands)
      refuse(fmt::format("{} has too few operands", statement.operation().name));
    return operands;
  }

  /// Puts those of descriptors and of scaled dots in the order of `Op::operands`.
  void order_operands(Op& op) const {
    Values& operands = op.operands;
    if (through_descriptor(op.code) && !is_load(op.code))
      std::rotate(operands.begin() + 1, operands.end() - 1, operands.end());
    if (op.code != Opcode::dot || operands.size() == 3) return;
    const auto size = [&](ValueId value) {
      const Type& type = program_.type(value);
      const Type& result = program_.type(operands.back());
      return type.is_tensor() && result.is_tensor() && 2 * type.shape.back() >= result.shape.back() ? type.elements()
                                                                                                    : 0;
    };
    std::iter_swap(operands.begin() + 1, std::ranges::max_element(operands.begin() + 1, operands.end() - 1, {}, size));
    std::swap(operands[2], operands.back());
  }

  Values read_plain(const Statement& statement) {
    Op op = statement.op();
    op.operands = operands_of(statement);
    order_operands(op);
    std::vector<Type> types = statement.result_types(op, program_);
    const OpId id = open(std::move(op));
    if (has_combiner(program_.ops[id].code)) {
      const std::vector<Clause>& region = statement.clause().regions.front();
      if (region.empty() || !region.front().is_label()) refuse("the region has no arguments");
      Values arguments;
      for (const Parameter& parameter : parameters_of(region.front()))
        arguments.push_back(new_argument(type_of(*parameter.type), id, std::ssize(arguments)));
      give_names(region.front(), arguments);
      program_.ops[id].arguments = arguments;
      Values yields = read_region(region);
      program_.ops[id].yields = std::move(yields);
    }
    return close(id, std::move(types));
  }

  Values read_conditional(const Statement& statement) {
    const ValueId condition = operands_of(statement).front();
    std::vector<Arrival> ways;
    for (const std::vector<Clause>& region : statement.clause().regions) {
      const ValueId taken = ways.empty() ? condition : negation(condition);
      guarded(taken, [&] { ways.push_back({taken, read_region(region)}); });
    }
    return merged(ways);
  }

  Values read_call(const Statement& statement) {
    const auto found = functions_.find(symbol_in(statement.head()));
    if (found == functions_.end()) refuse("the function that it calls is not in the file");
    const Values arguments = operands_of(statement);
    auto callers = std::exchange(names_, {});
    give_names(*found->second, arguments);
    Values results = read_region(found->second->regions.front());
    names_ = std::move(callers);
    return results;
  }

  // A `for` reads `%i = %first to %last step %step iter_args(%a = %b)`, and a `while` reads `(%a = %b)`.
  Values read_loop(const Statement& statement) {
    Op op = statement.op();
    const bool counts = op.code == Opcode::for_loop;
    std::vector<std::string> names;
    const std::span<const Token> head = statement.head();
    for (std::size_t at = 0; at < head.size(); ++at) {
      if (head[at].kind != Token::Kind::value) continue;
      const bool defines = at + 1 < head.size() && head[at + 1].is("=");
      defines ? void(names.emplace_back(head[at].text)) : op.operands.push_back(named(head[at]));
    }
    if (op.operands.size() != names.size() + (counts ? 2 : 0) || (counts && names.empty()))
      refuse("the loop's bounds or first values are malformed");
    if (++loops_ > deepest_loop) refuse_at(program_.file, line_, "loops nest over 8 deep; simplify the kernel");
    const Values first(op.operands.begin() + (counts ? 3 : 0), op.operands.end());
    const OpId id = open(std::move(op));
    Values carried;
    for (const ValueId value : first) carried.push_back(new_argument(program_.type(value), id, std::ssize(carried)));
    Values arguments = carried;
    if (counts) {
      arguments.push_back(new_argument(program_.type(program_.ops[id].operands.front()), id, std::ssize(carried)));
      std::ranges::rotate(names, names.begin() + 1);
    }
    give_names(names, arguments);

    const auto& regions = statement.clause().regions;
    Values exits = carried;
    ValueId condition = none;
    if (!counts) {
      exits = read_region(regions.front());
      if (exits.empty()) refuse("the loop has no scf.condition");
      condition = exits.front();
      exits.erase(exits.begin());
      if (!regions[1].empty() && regions[1].front().is_label()) give_names(regions[1].front(), exits);
    }
    Values yields = read_region(regions[counts ? 0 : 1]);
    --loops_;
    std::vector<Type> types;
    for (const ValueId value : exits) types.push_back(program_.type(value));
    Op& loop = program_.ops[id];
    std::tie(loop.arguments, loop.yields, loop.exits, loop.condition) = std::tie(arguments, yields, exits, condition);
    return close(id, std::move(types));
  }

  Program& program_;
  const Clause* kernel_ = nullptr;
  std::unordered_map<std::string_view, const Clause*> functions_;
  std::unordered_map<std::string, ValueId> names_;
  OpId parent_ = none;
  int line_ = 1;
  int nest_ = 0;
  int loops_ = 0;
  int statements_ = 0;
};

}  // namespace

Program read_program(std::string text, const std::string& file) {
  Program program{.file = file, .text = std::make_shared<const std::string>(std::move(text))};
  Syntax syntax = parse_syntax(*program.text, file);
  program.locations = std::move(syntax.locations);
  Reader(program).read(syntax.clauses);
  link_values(program);
  return program;
}

}  // namespace tilecast::triton
