#pragma once

#include <cstddef>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>

namespace tilecast {

/// A text file read line by line, as UTF-8 whichever way it was saved: with a byte-order mark, as UTF-16 or CP1252,
/// and with the line ends of any system. Faults are InputErrors that name the file.
class TextFile {
 public:
  static constexpr std::size_t max_line_bytes = std::size_t{1} << 20;

  /// The path `-` is standard input.
  explicit TextFile(const std::string& path);

  /// The next line without its end, or nothing after the last.
  std::optional<std::string> next_line();

  /// Of the line last returned, from 1.
  std::size_t line_number() const { return line_number_; }
  const std::string& name() const { return name_; }

 private:
  enum class Encoding { bytes, utf16_little, utf16_big };

  int next_byte();
  int next_unit();
  [[noreturn]] void fail(const std::string& cause) const;

  std::string name_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::string unread_;  ///< bytes taken to find the encoding
  Encoding encoding_ = Encoding::bytes;
  std::size_t line_number_ = 0;
  bool after_return_ = false;
};

/// A whole file, with `\n` line ends. Refuses one that is longer than `max_bytes`.
std::string read_text_file(const std::string& path, std::size_t max_bytes);

}  // namespace tilecast
