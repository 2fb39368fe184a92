#include "validate/process.hpp"

#include <vector>

#include "tests/support/catch.hpp"

namespace tilecast {
namespace {

constexpr Seconds ample{60};

std::vector<std::string> shell(const std::string& script) { return {"sh", "-c", script}; }

TEST_CASE("a child answers line by line, whatever else it prints") {
  Process child(shell(R"(while read -r line; do echo banner; echo noise >&2; echo "{$line}"; done)"));
  CHECK(child.ask("one", ample) == "{one}");
  CHECK(child.ask("two", ample) == "{two}");
}

TEST_CASE("lines larger than any buffer pass both ways, past a flood of warnings") {
  Process child(shell("head -c 3000000 /dev/zero >&2; exec cat"));
  const std::string line = "{" + std::string(3'000'000, 'x');
  CHECK((child.ask(line, ample) == line));
}

TEST_CASE("a child's end is reported with its cause and its last words") {
  CHECK_THROWS_WITH(Process(shell("echo first >&2; echo no libcuda >&2; exit 127")).ask("{}", ample),
                    "exited with status 127: no libcuda");
  CHECK_THROWS_WITH(Process(shell("read line; kill -KILL $$")).ask("{}", ample), mentions("crashed"));
  CHECK_THROWS_WITH(Process(std::vector<std::string>{"/no/such/program"}), mentions("cannot be started"));
}

TEST_CASE("a silent child is killed at the limit") {
  CHECK_THROWS_WITH(Process(shell("exec sleep 600")).ask("{}", Seconds{0.05}), "gave no answer in 0.05 s");
}

}  // namespace
}  // namespace tilecast
