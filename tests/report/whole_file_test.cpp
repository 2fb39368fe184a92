#include "report/whole_file.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "tests/support/catch.hpp"
#include "tests/support/shell.hpp"

namespace fs = std::filesystem;

TEST_CASE("a kill in mid-write leaves the old file, and no draft") {
  const Scratch scratch;
  const std::string path = scratch.write("kept", "old");
  const pid_t child = fork();
  if (child == 0) {
    const rlimit little{1000, 1000};
    setrlimit(RLIMIT_FSIZE, &little);
    std::signal(SIGXFSZ, [](int /*signal*/) { std::raise(SIGKILL); });
    tilecast::write_whole_file(path, std::string(5000, 'x'));
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  REQUIRE((WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
  CHECK(file_contents(path) == "old");

  const int unnamed = open(scratch.folder().c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600);
  const bool has_unnamed_files = unnamed >= 0 && close(unnamed) == 0;
  CHECK(std::distance(fs::directory_iterator(scratch.folder()), {}) == (has_unnamed_files ? 1 : 2));
}

TEST_CASE("a replaced file has all of the new text, and its old permissions") {
  const Scratch scratch;
  const std::string path = scratch.write("kept", "a longer old text");
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  tilecast::write_whole_file(path, "new");
  CHECK(file_contents(path) == "new");
  CHECK(fs::status(path).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
  CHECK(std::distance(fs::directory_iterator(scratch.folder()), {}) == 1);
}
