// Input that could be taken the wrong way gets the right answer or a message.
#include "tests/support/catch.hpp"
#include "tests/support/shell.hpp"

TEST_CASE("a replay names a column of times that it does not read") {
  const Scratch folder;
  folder.write("times.csv", "m,measured_ms\n8192,0.35\n");
  const ShellResult result = run_shell("tilecast validate --replay times.csv --hw h100", folder);
  CHECK(result.status == 2);
  CHECK_THAT(result.err, mentions("if 'measured_ms' is the time, give it that name and microseconds"));
}

TEST_CASE("a network's table has one column of counts") {
  const Scratch folder;
  folder.write("kernels.csv", "m,count,Count\n64,2,30\n");
  CHECK_THAT(run_shell("tilecast network --cases kernels.csv", folder).err, mentions("'count' appears twice"));
}

TEST_CASE("a config's fields are read in any letter case") {
  const Scratch folder;
  const auto cache_with = [&](const std::string& field) {
    folder.write("config.json", R"({"model_type": "llama", "hidden_size": 512, "num_hidden_layers": 1, "vocab_size": 64,
        "num_attention_heads": 8, "intermediate_size": 512, ")" +
                                    field + "\": 2}");
    const ShellResult result = run_shell("tilecast network --config config.json --format csv", folder);
    REQUIRE(result.status == 0);
    return result.out;
  };
  CHECK(cache_with("Num_Key_Value_Heads") == cache_with("num_key_value_heads"));
  CHECK(cache_with("another") != cache_with("num_key_value_heads"));
}

TEST_CASE("a doubtful spec or setting gets its remedy") {
  const Scratch folder;
  folder.write("hash.json", "# mine\n{}");
  CHECK_THAT(run_shell("tilecast predict --hw hash.json", folder).err, mentions("a comment starts with //"));
  CHECK_THAT(run_shell("tilecast predict --set dram.bandwidth_gb_s=+50%").err, mentions("a factor such as 1.5x"));
  for (const std::string limit : {"150", "0.1x"})
    CHECK_THAT(run_shell("tilecast predict --set power.limit_w=" + limit).err, mentions("above power.idle_w"));
  CHECK(run_shell("tilecast predict --set power.limit_w=300").err.empty());
}
