#include "cli/interrupt.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <string_view>

namespace tilecast {
namespace {

std::atomic<const char*> innermost = nullptr;

void on_interrupt(int signal) {
  if (const char* what_remains = innermost) {
    for (const std::string_view part : {"\ntilecast: interrupted; ", what_remains, "\n"}) {
      [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, part.data(), part.size());
    }
  }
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

InterruptMessage::InterruptMessage(const char* what_remains) : outer_(innermost.exchange(what_remains)) {
  if (outer_ == nullptr) handle_interrupts(on_interrupt);
}

InterruptMessage::~InterruptMessage() {
  if (outer_ == nullptr) handle_interrupts(SIG_DFL);
  innermost = outer_;
}

}  // namespace tilecast
