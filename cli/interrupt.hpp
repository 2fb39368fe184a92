#pragma once

namespace tilecast {

/// While it lives, Ctrl-C or SIGTERM prints this line and then ends the program by that signal. There is nothing to
/// save first: files are replaced whole, and SQLite undoes a commit that was cut short. The innermost one counts.
class InterruptMessage {
 public:
  /// `what_remains` is a string literal.
  explicit InterruptMessage(const char* what_remains);
  InterruptMessage(const InterruptMessage&) = delete;
  InterruptMessage& operator=(const InterruptMessage&) = delete;
  ~InterruptMessage();

 private:
  const char* outer_;
};

}  // namespace tilecast
