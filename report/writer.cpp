#include "report/writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <ostream>
#include <utility>

#include "base/errors.hpp"
#include "base/input/controls.hpp"
#include "base/input/json.hpp"
#include "base/input/number.hpp"
#include "base/input/text.hpp"
#include "base/suggest.hpp"
#include "ops/options/records.hpp"
#include "report/readable.hpp"
#include "report/text_table.hpp"

namespace tilecast {
namespace {

std::string json_string(const std::string& text) {
  const bool plain =
      std::ranges::all_of(text, [](unsigned char c) { return c >= ' ' && c < 0x7F && c != '"' && c != '\\'; });
  if (!plain) return with_escaped_controls(dump_json(nlohmann::json(text)));
  std::string quoted(text.size() + 2, '"');
  text.copy(&quoted[1], text.size());
  return quoted;
}

std::string json_value(const Value& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return json_string(*text);
  if (const auto* parts = std::get_if<Parts>(&value)) {
    std::vector<std::string> members;
    for (const auto& [name, number] : *parts) members.push_back(json_string(name) + ": " + json_value(number));
    return fmt::format("{{{}}}", fmt::join(members, ", "));
  }
  return std::holds_alternative<std::monostate>(value) || !std::isfinite(number_of(value)) ? "null" : cell_text(value);
}

/// An array with one record on each line.
class JsonWriter final : public RecordWriter {
 public:
  explicit JsonWriter(std::ostream& out) : out_(out) {}

  void write(const Record& record) override {
    std::string line = std::exchange(started_, true) ? ",\n{" : "[\n{";
    for (const Field& field : record.fields()) {
      if (&field != record.fields().data()) line += ", ";
      line.append(json_string(field.name)).append(": ").append(json_value(field.value));
    }
    out_ << line << '}';
  }
  void finish() override { out_ << (started_ ? "\n]\n" : "[]\n"); }

 private:
  std::ostream& out_;
  bool started_ = false;
};

std::string csv_cell(const Value& value) {
  if (!std::holds_alternative<std::string>(value)) return cell_text(value);
  // CSV has no escapes, and reaches a terminal through a pipe as often as directly.
  std::string text = without_controls(std::get<std::string>(value), ' ', "\t\n");
  // A spreadsheet runs a cell that starts like a formula; after an apostrophe it shows it.
  const std::size_t sign = text.find_first_of("=+-@\t");
  if (sign != std::string::npos && sign == text.find_first_not_of(' ') && !as_number(text))
    text.insert(text.begin(), '\'');
  if (text.find_first_of(",;\t\"\n") == std::string::npos) return text;
  std::string quoted(1, '"');
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

std::string markdown_cell(const Value& value) {
  const std::string text = readable(value);
  const auto in_word = [&](std::size_t i) {
    return i < text.size() && std::isalnum(static_cast<unsigned char>(text[i])) != 0;
  };
  std::string escaped;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool emphasis = text[i] == '_' && (i == 0 || !in_word(i - 1) || !in_word(i + 1));
    if (emphasis || std::string_view("\\`*[]<>|&~$").find(text[i]) != std::string_view::npos) escaped += '\\';
    escaped += text[i];
  }
  return escaped;
}

/// How the lines of a CSV or a Markdown table are put together.
struct Dialect {
  std::string_view open;
  std::string_view between;
  std::string_view close;
  std::string_view rule;  ///< under each heading, if there is one
  std::string (*cell)(const Value&);
};

class DelimitedWriter final : public RecordWriter {
 public:
  DelimitedWriter(std::ostream& out, std::vector<std::string> columns, Dialect dialect)
      : out_(out), columns_(std::move(columns)), dialect_(dialect) {
    write_line([&](const std::string& column) { return dialect_.cell(column); });
    if (!dialect_.rule.empty()) write_line([&](const std::string&) { return dialect_.rule; });
  }

  void write(const Record& record) override {
    write_line([&](const std::string& column) { return dialect_.cell(record[column]); });
  }

 private:
  template <typename CellOf>
  void write_line(CellOf cell_of) {
    if (columns_.empty()) return;
    std::string line;
    for (const std::string& column : columns_) {
      line.append(&column == columns_.data() ? dialect_.open : dialect_.between).append(cell_of(column));
    }
    out_ << line << dialect_.close << '\n';
  }

  std::ostream& out_;
  std::vector<std::string> columns_;
  Dialect dialect_;
};

}  // namespace

Format parse_format(std::string_view text) {
  static constexpr std::array<std::string_view, 4> names{"text", "json", "csv", "markdown"};
  const std::string word = lower_case(text);
  const auto* found = std::ranges::find(names, word == "md" ? names.back() : word);
  if (found == names.end()) throw InputError(unknown_name_message("format", text, names));
  return static_cast<Format>(found - names.begin());
}

std::unique_ptr<RecordWriter> make_writer(Format format, std::ostream& out, std::vector<std::string> columns) {
  if (format == Format::json) return std::make_unique<JsonWriter>(out);
  if (format == Format::text) {
    return make_paged_writer(out, [columns](std::span<const Record> page) { return text_table(columns, page); });
  }
  const Dialect dialect =
      format == Format::csv ? Dialect{"", ",", "", "", csv_cell} : Dialect{"| ", " | ", " |", "---", markdown_cell};
  return std::make_unique<DelimitedWriter>(out, std::move(columns), dialect);
}

std::vector<std::string> columns_of(std::span<const Record> records) {
  std::vector<std::string> columns;
  for (const Record& record : records) {
    for (const auto& [name, value] : record.fields()) {
      if (!std::holds_alternative<Parts>(value) && std::ranges::count(columns, name) == 0) columns.push_back(name);
    }
  }
  return columns;
}

void write_records(Format format, std::ostream& out, std::span<const Record> records) {
  const auto writer = make_writer(format, out, columns_of(records));
  for (const Record& record : records) writer->write(record);
  writer->finish();
}

}  // namespace tilecast
