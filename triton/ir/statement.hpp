#pragma once

#include <span>

#include "triton/ir/program.hpp"
#include "triton/ir/syntax.hpp"

// One operation of the text: its parts, its attributes and the types of its results.
namespace tilecast::triton {

class Statement {
 public:
  /// Throws an InputError for an unknown operation.
  Statement(const Clause& clause, const std::string& file);

  const Clause& clause() const { return clause_; }
  const OpName& operation() const { return *operation_; }

  /// As later operations name them.
  std::vector<std::string> result_names() const;

  /// The tokens between the operation's name and its types.
  std::span<const Token> head() const { return std::span(clause_.tokens).subspan(name_ + 1, colon_ - name_ - 1); }

  /// With all that the text says of it but its values.
  Op op() const;

  /// The operands must have been found.
  std::vector<Type> result_types(const Op& op, const Program& program) const;

  /// The last type before any arrow, or `otherwise`.
  Type plain_type(const Type& otherwise) const;

  Type type_of(const Token& token) const;
  [[noreturn]] void refuse(const std::string& cause) const;

 private:
  void read_constant(Op& op) const;
  std::string_view first_word() const;

  const Clause& clause_;
  const std::string& file_;
  const OpName* operation_ = nullptr;
  std::size_t name_ = 0;
  std::size_t colon_ = 0;
  std::size_t results_ = 0;
};

/// What the attributes among the tokens promise.
Promises promises_in(std::span<const Token> tokens);

/// The place of an operation's name among its tokens.
std::size_t name_place(const Clause& clause);

}  // namespace tilecast::triton
