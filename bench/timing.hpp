// What the benchmarks of predictions share. All their times are CPU times.
#pragma once

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/input/text.hpp"
#include "model/hardware/spec.hpp"
#include "ops/options/records.hpp"

namespace tilecast {

struct AskedCase {
  Case request;
  Hardware hardware;
};

/// From options that each have a value.
inline AskedCase case_of(std::string_view options) {
  std::string hw = "h100";
  std::vector<Cell> cells;
  const auto words = split(options, ' ');
  for (std::size_t at = 0; at < words.size(); at += 2) {
    Cell cell{std::string(words[at].substr(2)), std::string(words[at + 1])};
    std::ranges::replace(cell.name, '-', '_');
    if (cell.name == "hw") {
      hw = cell.text;
    } else {
      cells.push_back(cell);
    }
  }
  return {make_case(cells), shipped_spec(hw).hardware};
}

inline double cpu_us() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return 1e6 * now.tv_sec + now.tv_nsec / 1e3;
}

inline double cpu_us(const rusage& used) {
  const auto us = [](const timeval& time) { return 1e6 * time.tv_sec + time.tv_usec; };
  return us(used.ru_utime) + us(used.ru_stime);
}

/// What one run of the program uses.
inline rusage run_process(std::string_view command) {
  std::vector<std::string> words{TILECAST_PROGRAM};
  for (const std::string_view word : split(command, ' ')) words.emplace_back(word);
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t quiet;
  posix_spawn_file_actions_init(&quiet);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    posix_spawn_file_actions_addopen(&quiet, stream, "/dev/null", O_WRONLY, 0);
  }
  pid_t child = 0;
  int status = posix_spawn(&child, arguments[0], &quiet, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&quiet);
  rusage used{};
  if (status != 0 || wait4(child, &status, 0, &used) != child || status != 0) throw std::runtime_error("it failed");
  return used;
}

}  // namespace tilecast
