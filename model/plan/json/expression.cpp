#include "model/plan/json/expression.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include "base/errors.hpp"
#include "base/input/text.hpp"
#include "base/suggest.hpp"
#include "model/plan/limits.hpp"
#include "model/plan/words.hpp"

namespace tilecast {
namespace {

constexpr std::size_t longest_expression = 256;  // which also bounds the recursion

bool is_constant(const Affine& sum) { return sum.times == Affine().times; }

class ExpressionParser {
 public:
  explicit ExpressionParser(std::string_view text) : text_(text), rest_(trim(text)) {
    if (text.size() > longest_expression)
      refuse(fmt::format("is over {} characters long; simplify it", longest_expression));
  }

  Affine whole_sum() {
    const Affine value = sum(product());
    finish();
    return value;
  }

  StepBound whole_bound() {
    const Affine first = product();
    StepBound bound{first};
    if (takes('/')) {
      const Affine divisor = factor();
      if (!is_constant(divisor)) refuse("divides by a variable; divide by a whole number");
      bound.divisor = divisor.offset;
    } else {
      bound.value = sum(first);
    }
    finish();
    return bound;
  }

 private:
  [[noreturn]] void refuse(const std::string& cause) const { throw InputError(quote(text_) + ' ' + cause); }

  [[noreturn]] void refuse_rest() const {
    if (text_.find('/') != std::string_view::npos)
      refuse("has a division where none can be; only a step bound has one, of its whole, as in (128*x + 128)/64");
    if (rest_.starts_with('%')) refuse("takes a remainder; leave that out, and list the dimension under 'wraps'");
    refuse(fmt::format("{}; write a sum such as 128*x + 64*step - 1",
                       rest_.empty() ? "ends too early" : "cannot be read from " + quote(rest_)));
  }

  void finish() const {
    if (!rest_.empty()) refuse_rest();
  }

  bool takes(char sign) {
    if (!rest_.starts_with(sign)) return false;
    rest_ = trim(rest_.substr(1));
    return true;
  }

  /// Refuses a number that has grown too large, so that none overflows.
  Affine scaled(Affine value, Count by) const {
    const auto scale = [&](Count& number) {
      if (std::abs(1.0 * number * by) > plan_limits::position)
        refuse(fmt::format("has a number past the limit of {}; use smaller ones", plan_limits::position));
      number *= by;
    };
    scale(value.offset);
    std::ranges::for_each(value.times, scale);
    return value;
  }

  Affine sum(Affine total) {
    for (bool adds = false; (adds = takes('+')) || takes('-');)
      total = scaled(total + scaled(product(), adds ? 1 : -1), 1);
    return total;
  }

  Affine product() {
    Affine value = factor();
    while (takes('*')) {
      const Affine other = factor();
      if (!is_constant(value) && !is_constant(other)) refuse("is not linear; multiply a variable only by numbers");
      value = is_constant(other) ? scaled(value, other.offset) : scaled(other, value.offset);
    }
    return value;
  }

  Affine factor() {
    if (takes('-')) return scaled(factor(), -1);
    if (takes('(')) {
      const Affine inner = sum(product());
      if (!takes(')')) refuse_rest();
      return inner;
    }
    const auto in_word = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
    const std::string_view word = rest_.substr(0, std::ranges::find_if_not(rest_, in_word) - rest_.begin());
    if (word.empty()) refuse_rest();
    const Affine value = std::isdigit(static_cast<unsigned char>(word.front())) != 0 ? number(word) : variable(word);
    rest_ = trim(rest_.substr(word.size()));
    return value;
  }

  Affine number(std::string_view word) const {
    Count value = max_count;  // stays if there are too many digits
    if (std::from_chars(word.begin(), word.end(), value).ptr != word.end()) refuse_rest();
    return scaled(value, 1);
  }

  static Affine variable(std::string_view word) {
    const auto* found = std::ranges::find(variable_words, word);
    if (found == variable_words.end()) throw InputError(unknown_name_message("variable", word, variable_words));
    return static_cast<Affine::Variable>(found - variable_words.begin());
  }

  std::string_view text_;
  std::string_view rest_;
};

}  // namespace

Affine parse_affine(std::string_view text) { return ExpressionParser(text).whole_sum(); }
StepBound parse_step_bound(std::string_view text) { return ExpressionParser(text).whole_bound(); }

std::string expression_text(const Affine& sum) {
  std::string text;
  const auto add = [&](Count factor, std::string_view variable) {
    if (factor == 0) return;
    text += text.empty() ? (factor < 0 ? "-" : "") : (factor < 0 ? " - " : " + ");
    if (variable.empty() || std::abs(factor) != 1)
      text += fmt::format("{}{}", std::abs(factor), variable.empty() ? "" : "*");
    text += variable;
  };
  for (int variable = 0; variable < Affine::variables; ++variable) add(sum.times[variable], variable_words[variable]);
  add(sum.offset, "");
  return text.empty() ? "0" : text;
}

std::string expression_text(const StepBound& bound) {
  std::string value = expression_text(bound.value);
  if (bound.divisor == 1) return value;
  return fmt::format(fmt::runtime(value.find(' ') == std::string::npos ? "{}/{}" : "({})/{}"), value, bound.divisor);
}

}  // namespace tilecast
