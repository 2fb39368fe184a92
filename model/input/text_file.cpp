#include "model/input/text_file.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <string_view>
#include <system_error>
#include <utility>

#include "model/errors.hpp"
#include "model/input/encoding.hpp"

namespace tilecast {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

int leave_open(std::FILE* /*file*/) { return 0; }
int close_file(std::FILE* file) { return std::fclose(file); }

}  // namespace

TextFile::TextFile(const std::string& path)
    : name_(path == "-" ? "standard input" : path),
      file_(path == "-" ? stdin : std::fopen(path.c_str(), "rbe"), path == "-" ? leave_open : close_file) {
  if (!file_) fail("cannot be opened: " + std::generic_category().message(errno));
  std::string start;
  for (int byte = 0; start.size() < 3 && (byte = next_byte()) != EOF;) start += static_cast<char>(byte);
  if (start == "PK\x03" || start == "\xD0\xCF\x11" || start.starts_with("\x1F\x8B"))
    fail("is a workbook or an archive; save it as CSV text");

  // Without a mark, UTF-16 shows by the zero byte of its first character.
  const bool marked = start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF");
  if (start.size() >= 2 && (marked || (start[0] == 0) != (start[1] == 0))) {
    encoding_ = start[0] == '\xFE' || start[0] == 0 ? Encoding::utf16_big : Encoding::utf16_little;
  }
  unread_ = start == byte_order_mark ? "" : start.substr(marked ? 2 : 0);
}

void TextFile::fail(const std::string& cause) const { throw InputError(name_ + " " + cause); }

int TextFile::next_byte() {
  if (!unread_.empty()) {
    const unsigned char byte = unread_.front();
    unread_.erase(0, 1);
    return byte;
  }
  const int byte = getc_unlocked(file_.get());
  if (byte == EOF && std::ferror(file_.get()) != 0) fail("cannot be read: " + std::generic_category().message(errno));
  return byte;
}

int TextFile::next_unit() {
  const int first = next_byte();
  if (encoding_ == Encoding::bytes || first == EOF) return first;
  const int second = next_byte();
  if (second == EOF) fail("ends in the middle of a UTF-16 character");
  return encoding_ == Encoding::utf16_big ? (first << 8) | second : (second << 8) | first;
}

std::optional<std::string> TextFile::next_line() {
  int unit = next_unit();
  if (after_return_ && unit == '\n') unit = next_unit();
  if (unit == EOF) return std::nullopt;
  ++line_number_;

  const bool wide = encoding_ != Encoding::bytes;
  std::string units;
  for (; unit != EOF && unit != '\n' && unit != '\r'; unit = next_unit()) {
    if (unit == 0) fail(fmt::format("is not a text file: line {} holds a zero byte", line_number_));
    if (units.size() >= max_line_bytes * (wide ? 2 : 1))
      fail(fmt::format("has more than 1 MiB in line {}", line_number_));
    if (wide) units += static_cast<char>(unit >> 8);
    units += static_cast<char>(unit);
  }
  after_return_ = unit == '\r';
  auto line = wide ? utf8_of_utf16(std::move(units)) : utf8_of_bytes(std::move(units));
  if (!line) fail(fmt::format("has broken UTF-16 in line {}", line_number_));
  if (line->starts_with(byte_order_mark)) line->erase(0, byte_order_mark.size());  // of files joined end to end
  return line;
}

std::string read_text_file(const std::string& path, std::size_t max_bytes) {
  TextFile file(path);
  std::string text;
  while (const auto line = file.next_line()) {
    text += *line + '\n';
    if (text.size() > max_bytes) throw InputError(fmt::format("{} is longer than {} bytes", file.name(), max_bytes));
  }
  return text;
}

}  // namespace tilecast
