#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.hpp"

// MLIR's printed form, without its meaning. It has an operation on each line, and a region between two lines.
namespace tilecast::triton {

struct Token {
  enum class Kind { value, label, word, text, location, mark };
  Kind kind = Kind::mark;
  std::string_view text;  ///< a word includes what follows it in angle brackets, and a text loses its quotes
  int depth = 0;          ///< of the brackets around it

  bool is(std::string_view wanted) const { return kind != Kind::text && text == wanted; }
};

/// An operation, or the label of a block.
struct Clause {
  int line = 0;
  std::vector<Token> tokens;  ///< those before its regions, and then those after them
  std::vector<std::vector<Clause>> regions;

  bool is_label() const { return tokens.front().kind == Token::Kind::label; }
  bool has(std::string_view word) const;

  /// What follows `name =`, or an empty text.
  std::string_view attribute(std::string_view name) const;
};

struct Syntax {
  std::vector<Clause> clauses;
  std::map<std::string_view, std::string_view> locations;  ///< by alias
};

/// Throws an InputError for text that is not TTIR.
Syntax parse_syntax(std::string_view text, const std::string& file);

/// The whole numbers in an attribute such as `16`, `dense<[16, 1]>` or `array<i32: 1, 0>`.
std::vector<Count> numbers_in(std::string_view attribute);

}  // namespace tilecast::triton
