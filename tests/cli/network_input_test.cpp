// A network's files as people save them.
#include <fmt/core.h>

#include "tests/support/catch.hpp"
#include "tests/support/shell.hpp"

namespace {

ShellResult network_of(const std::string& flag, const std::string& bytes) {
  const Scratch folder;
  folder.write("mine", bytes);
  return run_shell("tilecast network --format csv " + flag + " mine", folder);
}

std::string config_with(std::string_view members) {
  return fmt::format(R"({{"model_type": "llama", "hidden_size": 256, "num_attention_heads": 4, {},
"intermediate_size": 512, "vocab_size": 1000}})",
                     members);
}

}  // namespace

TEST_CASE("a config gives the same network however it was saved") {
  const std::string clean = config_with(R"("num_hidden_layers": 2)");
  const ShellResult expected = network_of("--config", clean);
  REQUIRE(expected.status == 0);
  std::string utf16 = "\xFF\xFE";
  for (const char letter : clean) utf16.append({letter, '\0'});
  for (const std::string& variant :
       {"\xEF\xBB\xBF" + clean, utf16, "// ours\r\n" + config_with("/* was 3 */\r\n\"num_hidden_layers\": 2.0"),
        config_with(R"("num_hidden_layers": "2", "head_dim": null)")}) {
    CHECK(network_of("--config", variant).out == expected.out);
  }
}

TEST_CASE("a config past a limit is refused with the file and the cause") {
  const std::vector<std::pair<std::string, std::string>> faults{
      {config_with(R"("num_hidden_layers": 1e9)"), "mine: num_hidden_layers"},
      {config_with(R"("num_hidden_layers": 0)"), "mine: num_hidden_layers"},
      {config_with(R"("num_hidden_layers": 2, "hidden_size": 512)"), "'hidden_size' is given twice"},
      {config_with(R"("num_hidden_layers": two)"), "line 1"},
      {std::string(100'000, '['), "nests more than"}};
  for (const auto& [text, cause] : faults) {
    const ShellResult result = network_of("--config", text);
    CHECK(result.status == 2);
    CHECK_THAT(result.err, mentions(cause));
  }
}

TEST_CASE("a count of kernels is read as its table writes numbers, or refused") {
  const ShellResult expected = network_of("--cases", "m,count\n1024,2000\n");
  REQUIRE(expected.status == 0);
  CHECK(network_of("--cases", "m;Count\n1024,0;2.000\n").out == expected.out);
  CHECK(network_of("--cases", "m,COUNT\n1024,\"2,000\"\n").out == expected.out);
  CHECK_THAT(network_of("--cases", "m;count\n1024;2.000\n").err, mentions("mine:2: count: '2.000' could be"));
}
