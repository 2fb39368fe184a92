#include "cli/console.hpp"

#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <iostream>
#include <string>

#include "report/readable.hpp"

namespace tilecast {
namespace {

constexpr std::chrono::milliseconds progress_interval{500};

/// Erases a progress count, if there may be one.
const char* line_start() { return isatty(STDERR_FILENO) != 0 ? "\r\x1b[K" : ""; }

}  // namespace

void print_error(std::string_view message) {
  std::fprintf(stderr, "%stilecast: %s\n", line_start(), printable(message).c_str());
}
void print_warning(std::string_view message) { print_error("warning: " + std::string(message)); }

CheckedOutput::CheckedOutput() : original_(std::cout.rdbuf(this)) {
  std::signal(SIGPIPE, SIG_IGN);
  setp(buffer_.begin(), buffer_.end());
  std::cout.exceptions(std::ios::badbit);
}

CheckedOutput::~CheckedOutput() {
  drain();
  std::cout.exceptions(std::ios::goodbit);
  std::cout.rdbuf(original_);
}

/// Empties the buffer, and returns the error number if that failed.
int CheckedOutput::drain() {
  int error = 0;
  for (const char* next = pbase(); next < pptr() && error == 0;) {
    const ssize_t written = ::write(STDOUT_FILENO, next, pptr() - next);
    if (written >= 0) next += written;
    if (written < 0 && errno != EINTR) error = errno;
  }
  setp(buffer_.begin(), buffer_.end());
  return error;
}

int CheckedOutput::sync() {
  if (const int error = drain()) throw OutputError(error, std::generic_category(), "cannot write the output");
  return 0;
}

CheckedOutput::int_type CheckedOutput::overflow(int_type letter) {
  sync();
  return letter == traits_type::eof() ? 0 : sputc(traits_type::to_char_type(letter));
}

Progress::Progress(std::optional<Count> total)
    : total_(total),
      watched_(isatty(STDERR_FILENO) != 0 && isatty(STDOUT_FILENO) == 0),
      last_shown_(std::chrono::steady_clock::now()) {}

Progress::~Progress() {
  if (watched_) std::fputs(line_start(), stderr);
}

void Progress::advance() {
  ++done_;
  if (!watched_ || std::chrono::steady_clock::now() - last_shown_ < progress_interval) return;
  last_shown_ = std::chrono::steady_clock::now();
  const std::string of_total = total_ ? " of " + with_thousands(*total_) : "";
  std::fprintf(stderr, "%s%s%s cases", line_start(), with_thousands(done_).c_str(), of_total.c_str());
}

}  // namespace tilecast
