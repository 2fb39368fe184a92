// Runs the `tilecast` commands in the code blocks of the README and the manual, and the examples in the help.
//
// The commands of a page run in order in one folder. A block opened as "```csv shapes.csv" is written there under that
// name. A command must end with status 0, or with 4 if it needs a GPU, which is hidden from it. A trailing "# exit N"
// expects another status, and "# needs a GPU" leaves out a command that builds on a measurement.
// tests/install runs the commands that install, the benchmarks, the fits, and the C++ and Python examples.
#include <regex>

#include "model/hardware/keys.hpp"
#include "ops/options/options.hpp"
#include "ops/options/records.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/shell.hpp"

namespace {

namespace fs = std::filesystem;

constexpr int no_gpu_status = 4;

/// Returns whether the line was a command that ran.
bool check_command(const std::string& line, const Scratch& folder) {
  static const std::regex program(R"(^\s*(\$ )?(tilecast|build/tilecast|scripts/run) (.*))");
  static const std::regex stated_status(R"(# exit (\d))");
  std::smatch command;
  if (!std::regex_match(line, command, program) || line.find("# needs a GPU") != std::string::npos) return false;

  const ShellResult result = run_shell("CUDA_VISIBLE_DEVICES= tilecast " + command[3].str(), folder);
  CAPTURE(line, result.err);
  if (std::smatch status; std::regex_search(line, status, stated_status)) {
    CHECK(result.status == std::stoi(status[1]));
  } else if (result.status != no_gpu_status) {
    CHECK(result.status == 0);
  }
  return true;
}

/// Gives a folder the repository's data, which commands name by relative paths.
void link_data(const Scratch& folder) {
  for (const char* name : {"examples", "hwspecs", "validate"}) {
    fs::create_directory_symlink(fs::path(TILECAST_SOURCE_DIR) / name, folder.folder() / name);
  }
}

int check_page(const fs::path& page) {
  CAPTURE(page);
  const Scratch folder;
  link_data(folder);
  std::istringstream lines(std::regex_replace(file_contents(page), std::regex(R"(\\\n)"), " "));
  int commands = 0;
  bool in_block = false;
  std::string file;
  std::string contents;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("```")) {
      if (in_block && !file.empty()) folder.write(file, contents);
      in_block = !in_block;
      file = line.find(' ') == std::string::npos ? "" : line.substr(line.find(' ') + 1);
      contents.clear();
    } else if (in_block) {
      contents += line + '\n';
      commands += check_command(line, folder) ? 1 : 0;
    }
  }
  return commands;
}

}  // namespace

TEST_CASE("the commands in the README and the manual work", "[long]") {
  CHECK(check_page(TILECAST_SOURCE_DIR "/README.md") > 0);
  int commands = 0;
  for (const auto& page : fs::directory_iterator(TILECAST_SOURCE_DIR "/docs")) {
    if (page.path().extension() == ".md") commands += check_page(page.path());
  }
  CHECK(commands > 0);
}

TEST_CASE("the help of each command has examples, which work", "[long]") {
  const Scratch folder;
  link_data(folder);
  // An example replays what the one before it measures on a GPU.
  fs::create_symlink("validate/recorded/h100/microbenchmarks.json", folder.folder() / "my-gpu-raw.json");
  const std::string overview = run_shell("tilecast --help").out;
  const std::regex listed(R"(\n  ([a-z]+)  +[A-Za-z])");
  int commands = 0;
  for (auto name = std::sregex_iterator(overview.begin(), overview.end(), listed); name != std::sregex_iterator();
       ++name) {
    CAPTURE(name->str(1));
    std::istringstream lines(run_shell("tilecast " + name->str(1) + " --help").out);
    int examples = 0;
    for (std::string line; std::getline(lines, line);) examples += check_command(line, folder) ? 1 : 0;
    CHECK(examples > 0);
    ++commands;
  }
  CHECK(commands >= 8);
}

TEST_CASE("the manual names every option, result field and spec key") {
  const std::string cli = file_contents(TILECAST_SOURCE_DIR "/docs/cli.md");
  const std::string hardware = file_contents(TILECAST_SOURCE_DIR "/docs/hardware.md");
  const auto names = [](const std::string& page, const std::string& name) {
    CAPTURE(name);
    CHECK(page.find('`' + name + '`') != std::string::npos);
  };
  for (const auto& option : tilecast::options()) names(cli, tilecast::flag_name(option.name));
  for (const std::string& column : tilecast::result_columns({})) names(cli, column);
  for (const auto& key : tilecast::spec_keys()) {
    names(hardware, key.name.starts_with("tensor.flops_per_clock.") ? "tensor.flops_per_clock.TYPE" : key.name);
  }
}
