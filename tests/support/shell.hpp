#pragma once

#include <sys/wait.h>

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>

#include "tests/support/scratch.hpp"

struct ShellResult {
  int status = 0;
  std::string out;
  std::string err;
};

inline std::string file_contents(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

/// Runs a bash command line in a scratch folder, with the built `tilecast` on the path and a database of its own.
inline ShellResult run_shell(const std::string& command, const Scratch& folder = Scratch()) {
  const Scratch capture;
  const std::string script = capture.write(
      "script", "set -eo pipefail\nexport PATH='" TILECAST_BINARY_DIR "':\"$PATH\"\ncd '" + folder.folder().string() +
                    "'\nexport TILECAST_DB=\"$PWD/results.db\"\n" + command + "\n");
  const int status =
      std::system(("bash '" + script + "' </dev/null >'" + script + ".out' 2>'" + script + ".err'").c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, file_contents(script + ".out"), file_contents(script + ".err")};
}
