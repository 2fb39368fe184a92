#include "cli/run_progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "report/readable.hpp"

namespace tilecast {
namespace {

constexpr std::chrono::seconds log_interval{10};
constexpr const char* erase_line = "\r\x1b[K";

/// There is nothing to save: each finished case is committed, and SQLite undoes a commit that was cut short.
void on_interrupt(int signal) {
  constexpr std::string_view message =
      "\ntilecast: interrupted; what was measured is stored, and --resume does the rest\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, message.data(), message.size());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

/// A signal that the shell has set to be ignored stays so.
void handle_interrupts(void (*handler)(int)) {
  for (const int signal : {SIGINT, SIGTERM}) {
    if (std::signal(signal, handler) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

}  // namespace

RunProgress::RunProgress() : on_terminal_(isatty(STDERR_FILENO) != 0) { handle_interrupts(on_interrupt); }

RunProgress::~RunProgress() {
  handle_interrupts(SIG_DFL);
  if (on_terminal_) std::fputs(erase_line, stderr);
}

void RunProgress::show(std::string_view step, Count done, Count total) {
  const Clock::time_point now = Clock::now();
  if (!on_terminal_ && now < next_line_) return;
  next_line_ = now + log_interval;
  const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(now - start_).count();
  const std::string line =
      fmt::format("{} of {} cases, {}:{:02}, {}", done, total, seconds / 60, seconds % 60, printable(step));
  std::fputs((on_terminal_ ? erase_line + line : line + '\n').c_str(), stderr);
}

}  // namespace tilecast
