#pragma once

#include "tests/support/shell.hpp"

/// A folder with a copy of `tilecast` that finds fake runners beside it, and a fake profiler on its path.
class FakeRig {
 public:
  FakeRig() {
    const std::filesystem::path fakes = TILECAST_SOURCE_DIR "/tests/validate";
    std::filesystem::create_directory(bin());
    std::filesystem::copy(TILECAST_BINARY_DIR "/tilecast", bin());
    std::filesystem::create_symlink(fakes / "fake_runner.sh", bin() / "tilecast-runner");
    std::filesystem::create_symlink(fakes / "fake_runner.sh", bin() / "tilecast-torch-runner");
    std::filesystem::create_symlink(fakes / "fake_ncu.sh", bin() / "ncu");
  }

  ShellResult run(const std::string& command) const { return run_shell("PATH=$PWD/bin:$PATH\n" + command, scratch); }

  /// The output of a command that must succeed.
  std::string output(const std::string& command) const {
    const ShellResult result = run(command);
    if (result.status != 0) throw std::runtime_error(command + " failed: " + result.err);
    return result.out;
  }

  /// The rows that a statement selects, as CSV without the header.
  std::string select(const std::string& sql) const {
    return output("tilecast query --format csv --sql \"SELECT " + sql + "\" | tail -n +2");
  }

  std::filesystem::path bin() const { return scratch.folder() / "bin"; }

  Scratch scratch;
};
