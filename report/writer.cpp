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
#include "base/names.hpp"
#include "base/suggest.hpp"
#include "ops/options/records.hpp"
#include "report/readable.hpp"
#include "report/text_table.hpp"

namespace tilecast {
namespace {

void append_json_string(const std::string& text, std::string& line) {
  const auto is_plain = [](unsigned char c) { return c >= ' ' && c < 0x7F && c != '"' && c != '\\'; };
  if (!std::ranges::all_of(text, is_plain)) {
    line += with_escaped_controls(dump_json(nlohmann::json(text)));
    return;
  }
  line += '"';
  line += text;
  line += '"';
}

void append_json_value(const Value& value, std::string& line) {
  if (const auto* text = std::get_if<std::string>(&value)) {
    append_json_string(*text, line);
  } else if (const auto* parts = std::get_if<Parts>(&value)) {
    line += '{';
    for (const auto& part : *parts) {
      if (&part != parts->data()) line += ", ";
      append_json_string(part.first, line);
      line += ": ";
      append_json_value(part.second, line);
    }
    line += '}';
  } else if (std::holds_alternative<std::monostate>(value) || !std::isfinite(number_of(value))) {
    line += "null";
  } else {
    append_cell_text(value, line);
  }
}

/// An array with one record on each line.
class JsonWriter final : public RecordWriter {
 public:
  explicit JsonWriter(std::ostream& out) : out_(out) {}

  void write(const Record& record) override {
    line_ = std::exchange(started_, true) ? ",\n{" : "[\n{";
    keys_.resize(std::max(keys_.size(), record.fields().size()));
    auto key = keys_.begin();
    for (const Field& field : record.fields()) {
      if (key->text.empty() || !same_name(key->name, field.name)) {
        *key = {field.name, key == keys_.begin() ? "" : ", "};
        append_json_string(field.name, key->text);
        key->text += ": ";
      }
      line_ += (key++)->text;
      append_json_value(field.value, line_);
    }
    line_ += '}';
    out_ << line_;
  }
  void finish() override { out_ << (started_ ? "\n]\n" : "[]\n"); }

 private:
  struct Key {
    std::string name;
    std::string text;  ///< with what stands between two values
  };

  std::ostream& out_;
  bool started_ = false;
  std::vector<Key> keys_;  ///< of the record before, which the next is likely to share
  std::string line_;
};

std::string csv_text(const std::string& typed) {
  // CSV has no escapes, and reaches a terminal through a pipe as often as directly.
  std::string text = without_controls(typed, ' ', "\t\n");
  // A spreadsheet runs a cell that starts like a formula; after an apostrophe it shows it.
  const std::size_t sign = text.find_first_of("=+-@\t");
  if (sign != std::string::npos && sign == text.find_first_not_of(' ') && !as_number(text))
    text.insert(text.begin(), '\'');
  if (text.find_first_of(",;\t\"\n") == std::string::npos) return text;
  std::string quoted(1, '"');
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

void append_csv_cell(const Value& value, std::string& line) {
  const auto is_plain = [](unsigned char c) { return c >= ' ' && c < 0x7F && c != ',' && c != ';' && c != '"'; };
  const auto* text = std::get_if<std::string>(&value);
  if (text == nullptr ||
      ((*text)[0] >= '0' && (*text)[0] != '=' && (*text)[0] != '@' && std::ranges::all_of(*text, is_plain))) {
    append_cell_text(value, line);
  } else {
    line += csv_text(*text);
  }
}

void append_markdown_cell(const Value& value, std::string& line) {
  const std::string text = readable(value);
  const auto in_word = [&](std::size_t i) {
    return i < text.size() && std::isalnum(static_cast<unsigned char>(text[i])) != 0;
  };
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool emphasis = text[i] == '_' && (i == 0 || !in_word(i - 1) || !in_word(i + 1));
    if (emphasis || std::string_view("\\`*[]<>|&~$").find(text[i]) != std::string_view::npos) line += '\\';
    line += text[i];
  }
}

/// How the lines of a CSV or a Markdown table are put together.
struct Dialect {
  std::string_view open;
  std::string_view between;
  std::string_view close;
  std::string_view rule;  ///< under each heading, if there is one
  void (*append_cell)(const Value&, std::string&);
};

class DelimitedWriter final : public RecordWriter {
 public:
  DelimitedWriter(std::ostream& out, std::vector<std::string> columns, Dialect dialect)
      : out_(out), columns_(std::move(columns)), dialect_(dialect) {
    write_line([&](std::size_t column) { dialect_.append_cell(columns_[column], line_); });
    if (!dialect_.rule.empty()) write_line([&](std::size_t) { line_ += dialect_.rule; });
  }

  void write(const Record& record) override {
    const std::vector<Field>& fields = record.fields();
    if (!std::ranges::equal(fields, names_, same_name, &Field::name)) find_places(fields);
    const Value empty;
    write_line([&](std::size_t column) {
      dialect_.append_cell(places_[column] < fields.size() ? fields[places_[column]].value : empty, line_);
    });
  }

 private:
  void find_places(const std::vector<Field>& fields) {
    names_.resize(fields.size());
    std::ranges::transform(fields, names_.begin(), &Field::name);
    for (std::size_t column = 0; column < columns_.size(); ++column)
      places_[column] = find_named(names_, columns_[column]) - names_.begin();
  }

  template <typename AppendCell>
  void write_line(AppendCell append_cell) {
    if (columns_.empty()) return;
    line_ = dialect_.open;
    for (std::size_t column = 0; column < columns_.size(); ++column) {
      for (const char letter : column == 0 ? "" : dialect_.between) line_ += letter;
      append_cell(column);
    }
    line_ += dialect_.close;
    line_ += '\n';
    out_ << line_;
  }

  std::ostream& out_;
  std::vector<std::string> columns_;
  Dialect dialect_;
  std::vector<std::string> names_;  ///< of the fields of the record before, which the next is likely to share
  std::vector<std::size_t> places_ = std::vector<std::size_t>(columns_.size());  ///< of each column among those
  std::string line_;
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
  const Dialect dialect = format == Format::csv ? Dialect{"", ",", "", "", append_csv_cell}
                                                : Dialect{"| ", " | ", " |", "---", append_markdown_cell};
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
