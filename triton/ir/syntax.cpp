#include "triton/ir/syntax.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "triton/ir/program.hpp"

namespace tilecast::triton {
namespace {

constexpr std::size_t deepest_region = 64;

bool is_in_a_word(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || (letter >= '0' && letter <= '9') ||
         letter == '_' || letter == '.' || letter == '$' || letter == '#' || letter == '-' || letter == '+' ||
         static_cast<unsigned char>(letter) > 127;
}

class LineLexer {
 public:
  LineLexer(std::string_view line, int number, const std::string& file) : line_(line), number_(number), file_(file) {}

  /// `depth` is that of the brackets which are open, and the line goes on from there.
  void append_to(std::vector<Token>& tokens, int& depth) {
    while ((at_ = line_.find_first_not_of(" \t", at_)) != std::string_view::npos && !rest().starts_with("//")) {
      Token token = next();
      const char mark = token.kind == Token::Kind::mark ? token.text.front() : ' ';
      if (mark == ')' || mark == ']' || mark == '}') --depth;
      token.depth = depth;
      if (mark == '(' || mark == '[' || mark == '{') ++depth;
      tokens.push_back(token);
    }
  }

 private:
  std::string_view rest() const { return line_.substr(at_); }

  Token next() {
    const std::size_t start = at_;
    const auto token = [&](Token::Kind kind) { return Token{kind, line_.substr(start, at_ - start)}; };
    const char first = line_[at_];
    if (first == '"') {
      pass_text();
      return {Token::Kind::text, line_.substr(start + 1, at_ - start - 2)};
    }
    if (rest().starts_with("->")) {
      at_ += 2;
      return token(Token::Kind::mark);
    }
    if (rest().starts_with("loc(")) {
      pass_brackets('(', ')');
      return token(Token::Kind::location);
    }
    ++at_;
    if (!is_in_a_word(first) && first != '%' && first != '^' && first != '!' && first != '@')
      return token(Token::Kind::mark);
    if (first == '@' && rest().starts_with('"')) pass_text();
    while (at_ < line_.size() && is_in_a_word(line_[at_])) ++at_;
    if (first == '%' || first == '^') return token(first == '%' ? Token::Kind::value : Token::Kind::label);
    if (rest().starts_with('<')) pass_brackets('<', '>');
    return token(Token::Kind::word);
  }

  void pass_text() {
    for (++at_; at_ < line_.size() && line_[at_] != '"'; ++at_) at_ += line_[at_] == '\\' ? 1 : 0;
    if (at_++ >= line_.size())
      refuse_at(file_, number_, "a quoted text does not end; give the file as Triton wrote it");
  }

  void pass_brackets(char open, char close) {
    for (int depth = 0; at_ < line_.size();) {
      if (line_[at_] == '"') {
        pass_text();
        continue;
      }
      const char letter = line_[at_++];
      depth += letter == open ? 1 : 0;
      if (letter == close && --depth == 0) return;
    }
    refuse_at(file_, number_, "a bracket does not close; give the file as Triton wrote it");
  }

  std::string_view line_;
  int number_;
  const std::string& file_;
  std::size_t at_ = 0;
};

/// The other files of Triton's cache, and the kernel's source, by how one of their lines starts.
void refuse_other_forms(std::string_view line, int number, const std::string& file) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 9> forms{{{".version ", "PTX"},
                                                                                {".target ", "PTX"},
                                                                                {"; ModuleID", "LLVM IR"},
                                                                                {"target datalayout", "LLVM IR"},
                                                                                {"import ", "Python"},
                                                                                {"from ", "Python"},
                                                                                {"@triton.", "Python"},
                                                                                {"{\"", "JSON"},
                                                                                {"Function:", "SASS"}}};
  const auto* found = std::ranges::find_if(forms, [&](const auto& form) { return line.starts_with(form.first); });
  std::string_view form = found == forms.end() ? "" : found->second;
  const auto has = [&](std::string_view part) { return line.find(part) != std::string_view::npos; };
  if ((line.starts_with('#') && !line.starts_with("#loc") && (has("#ttg.") || has("#triton_gpu."))) ||
      (line.starts_with("module") && has(".num-warps")))
    form = "TTGIR";
  if (form.empty()) return;
  refuse_at(file, number,
            "this is " + std::string(form) +
                ", and not TTIR; give the kernel's .ttir file from Triton's cache, or kernel.asm[\"ttir\"]");
}

}  // namespace

bool Clause::has(std::string_view word) const {
  return std::ranges::any_of(tokens, [&](const Token& token) { return token.is(word); });
}

std::string_view Clause::attribute(std::string_view name) const {
  for (std::size_t at = 0; at + 2 < tokens.size(); ++at) {
    if (tokens[at].text == name && tokens[at + 1].is("=")) return tokens[at + 2].text;
  }
  return {};
}

Syntax parse_syntax(std::string_view text, const std::string& file) {
  Syntax syntax;
  std::vector<std::pair<Clause*, int>> open;  // each with the depth of its brackets
  int number = 0;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t stop = std::min(text.find('\n', start), text.size());
    std::string_view line = text.substr(start, stop - start);
    start = stop + 1;
    ++number;
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    if (line.empty() || line.starts_with("//")) continue;
    if (open.empty()) refuse_other_forms(line, number, file);
    if (line.starts_with('#')) {
      if (const std::size_t sign = line.find(" = "); sign != std::string_view::npos)
        syntax.locations.emplace(line.substr(0, sign), line.substr(sign + 3));
      continue;
    }

    Clause* clause = nullptr;
    int depth = 0;
    if (line.starts_with('}')) {
      if (open.empty()) refuse_at(file, number, "this brace closes nothing; give the file as Triton wrote it");
      std::tie(clause, depth) = open.back();
      open.pop_back();
    } else {
      clause = &(open.empty() ? syntax.clauses : open.back().first->regions.back()).emplace_back(Clause{number});
      clause->tokens.reserve(16);
    }
    LineLexer(line, number, file).append_to(clause->tokens, depth);
    if (!clause->tokens.back().is("{")) continue;
    if (open.size() == deepest_region) refuse_at(file, number, "regions nest more than 64 deep; simplify the kernel");
    clause->regions.emplace_back();
    open.emplace_back(clause, depth);
  }
  if (!open.empty()) refuse_at(file, open.back().first->line, "the file ends inside this region; give all of it");
  return syntax;
}

std::vector<Count> numbers_in(std::string_view attribute) {
  if (attribute.starts_with("array<")) attribute.remove_prefix(std::min(attribute.find(':'), attribute.size()));
  std::vector<Count> numbers;
  const char* end = attribute.data() + attribute.size();
  for (const char* at = attribute.data(); at != end;) {
    Count number = 0;
    const auto [next, error] = std::from_chars(at, end, number);
    if (error == std::errc()) numbers.push_back(number);
    at = next == at ? at + 1 : next;
  }
  return numbers;
}

}  // namespace tilecast::triton
