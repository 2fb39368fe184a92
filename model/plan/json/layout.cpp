#include "model/plan/json/layout.hpp"

#include <utility>

namespace tilecast {
namespace {

constexpr std::size_t line_columns = 116;  // a few closing brackets may follow
constexpr std::size_t indent_columns = 2;

JsonNode enclosed(char open, std::vector<JsonNode> parts, char close) {
  std::string line(1, open);
  for (const JsonNode& part : parts) line.append(line.size() > 1 ? ", " : "").append(part.label).append(part.line);
  return {line + close, std::move(parts)};
}

std::size_t column_of(const std::string& text) { return text.size() - (text.rfind('\n') + 1); }

bool is_object(const JsonNode& node) { return node.line.starts_with('{'); }

/// What fits the rest of the line stays on it. A list has a line for each object, and other parts share their lines.
void lay_out(const JsonNode& node, std::size_t indent, std::string& text) {
  if (node.parts.empty() || column_of(text) + node.line.size() <= line_columns) {
    text += node.line;
    return;
  }
  const bool lists_objects = !is_object(node) && is_object(node.parts.front());
  const std::size_t inner = indent + indent_columns;
  text += node.line.front();
  if (lists_objects && node.parts.size() == 1 && inner + node.parts.front().line.size() > line_columns) {
    lay_out(node.parts.front(), indent, text);
    text += node.line.back();
    return;
  }
  bool line_is_open = false;
  for (const JsonNode& part : node.parts) {
    const std::size_t length = part.label.size() + part.line.size();
    if (&part != &node.parts.front()) text += ',';
    if (line_is_open && column_of(text) + 1 + length <= line_columns) {
      text += ' ';
    } else {
      text.append(1, '\n').append(inner, ' ');
      line_is_open = !lists_objects && inner + length <= line_columns;
    }
    text += part.label;
    lay_out(part, inner, text);
  }
  text.append(1, '\n').append(indent, ' ').append(1, node.line.back());
}

}  // namespace

JsonNode JsonNode::list(std::vector<JsonNode> items) { return enclosed('[', std::move(items), ']'); }
JsonNode JsonNode::object(std::vector<JsonNode> members) { return enclosed('{', std::move(members), '}'); }

JsonNode JsonNode::quoted(std::string_view text) {
  std::string escaped;
  for (const char letter : text) escaped.append(letter == '"' || letter == '\\' ? 1 : 0, '\\').append(1, letter);
  return {'"' + escaped + '"'};
}

JsonNode JsonNode::named(std::string_view name) && {
  label = quoted(name).line + ": ";
  return std::move(*this);
}

std::string JsonNode::laid_out() const {
  std::string text;
  lay_out(*this, 0, text);
  return text + '\n';
}

}  // namespace tilecast
