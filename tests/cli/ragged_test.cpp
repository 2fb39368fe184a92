// Ragged batches through every command.
#include "tests/cli/command_folder.hpp"

namespace {

const std::string ragged_batch = "--kernel flash_attn --kv-heads 8 --causal --q-lens 447+31x1 --kv-lens 1k+30x512+8k";

}  // namespace

TEST_CASE_METHOD(CommandFolder, "lengths that make no batch are refused with the cause") {
  for (const auto& [options, message] : {std::pair{"--q-lens 1+2 --kv-lens 5", "2 sequences and kv_lens has 1"},
                                         {"--q-lens 0+2", "at least 1"},
                                         {"--q-lens 1+2 --page-size 0", "page_size"},
                                         {"--q-lens 1+2 --batch 3", "batch is 3"},
                                         {"--q-lens 1,2,3", "join the lengths"},
                                         {"--q-lens 1+2 --seq-q 4", "takes the place of seq_q"},
                                         {"--q-lens 5+9 --kv-lens 3+9 --causal", "sequence 1 has 5 queries"},
                                         {"--softcap -1", "negative"}})
    check_refused(std::string("tilecast predict --kernel flash_attn ") + options, message);
}

TEST_CASE_METHOD(CommandFolder, "a ragged answer is the same from its table, its plan and the database") {
  for (const char* impl : {"fa2", "fa3", "cudnn", "triton"}) {
    const std::string options = ragged_batch + " --softcap 30 --impl " + impl;
    CAPTURE(options);
    const double time_us = predicted(options)["time_us"];
    output("rm -f answer.csv plan.json; tilecast predict --format csv --emit-plan plan.json " + options +
           " >answer.csv");
    CHECK(predicted("--cases answer.csv")["time_us"] == time_us);
    CHECK(predicted("--plan plan.json")["time_us"].get<double>() == Approx(time_us));
  }
  output("tilecast predict --db runs.db --save " + ragged_batch);
  output("tilecast predict --db runs.db --save --kernel flash_attn --q-lens 2x64 --sinks");
  const auto found = records("tilecast query --db runs.db --q-lens 447+31x1");
  REQUIRE(found.size() == 1);
  CHECK(found[0]["kv_lens"] == "1024+30x512+8192");
  CHECK(records("tilecast query --db runs.db --sinks on").at(0)["q_lens"] == "2x64");
}

TEST_CASE_METHOD(CommandFolder, "explore keeps a batch's lengths, and the explanation shows its imbalance") {
  const auto best = records("tilecast explore --impl fa2 " + ragged_batch).at(0);
  CHECK(best["q_lens"] == "447+31x1");
  CHECK(best["time_us"] <= predicted("--impl fa2 " + ragged_batch)["time_us"]);
  // The first sequence has 4 tiles for each head, and the others 1 of their 4.
  CHECK_THAT(predicted("--impl fa2 --explain " + ragged_batch).dump(),
             mentions("The batch is uneven") && mentions("73% have no rows"));
  CHECK_THAT(predicted("--explain --kernel flash_attn --q-lens 4x512").dump(), !mentions("uneven"));
}

TEST_CASE_METHOD(CommandFolder, "a table's cell may hold lengths as Python lists them") {
  scratch.write("cases.csv", "kernel,q_lens\nflash_attn,\"[100, 100, 7]\"\n");
  CHECK(predicted("--cases cases.csv")["q_lens"] == "2x100+7");
}
