#pragma once

#include <nlohmann/json.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/shell.hpp"

/// A folder in which commands run one after another.
struct CommandFolder {
  Scratch scratch;

  std::string output(const std::string& command) const {
    const ShellResult result = run_shell(command, scratch);
    CAPTURE(command, result.err);
    REQUIRE(result.status == 0);
    return result.out;
  }

  nlohmann::json records(const std::string& command) const {
    return nlohmann::json::parse(output(command + " --format json"));
  }

  nlohmann::json predicted(const std::string& options) const { return records("tilecast predict " + options).at(0); }

  void check_refused(const std::string& command, const std::string& message, int status = 2) const {
    const ShellResult result = run_shell(command, scratch);
    CAPTURE(command);
    CHECK(result.status == status);
    CHECK_THAT(result.err, mentions(message));
  }
};
