#include "analysis/table/case_table.hpp"

#include "analysis/answers.hpp"
#include "tests/analysis/table_cases.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch.hpp"

using namespace tilecast;

namespace {

/// The cases with their extras, or their errors.
std::vector<Record> read_records(const std::string& text) {
  std::vector<Record> records;
  for (const SourcedCase& each : read_cases(text)) {
    records.push_back(case_record(each.request));
    for (const Field& extra : each.extras.fields()) records.back().set(extra.name, extra.value);
    records.back().set("error", each.error);
  }
  return records;
}

std::string utf16(const std::string& ascii) {
  std::string bytes = "\xFF\xFE";
  for (const char letter : ascii) bytes.append({letter, '\0'});
  return bytes;
}

}  // namespace

TEST_CASE("a table gives the same cases however it was saved or typed") {
  const std::string clean =
      "kernel,seq_kv,causal,label,measured_us\nflash_attn,4096,1,a b,1234.5\nflash_attn,8000,0,c,7.25\n";
  const std::vector<Record> expected = read_records(clean);
  REQUIRE(expected.size() == 2);
  CHECK(expected[0]["seq_kv"] == Value(Count{4096}));
  CHECK(expected[0]["measured_us"] == Value(1234.5));

  const std::vector<std::string> variants{
      "\xEF\xBB\xBF" + clean,
      utf16(clean),
      "kernel,seq_kv,causal,label,measured_us\r\nflash_attn,4096,1,a b,1234.5\r\n\r\n,,,,\r\nflash_attn,8000,0,c,7.25",
      "sep=;\nkernel;seq_kv;causal;label;measured_us\nflash_attn;4.096;1;a b;1.234,5\nflash_attn;8.000;0;c;7,25\n",
      "kernel\tseq_kv\tcausal\tlabel\tmeasured_us\nflash_attn\t4096.0\tTRUE\ta b\t1234.5\nflash_attn\t8 "
      "000\tFALSE\tc\t7.25\n",
      "Our shapes, March\n\n Kernel , Seq-KV,CAUSAL, Label,Measured us\nFlash_Attn , 4k,yes, \"a b\" ,1234.5\n# "
      "old\nflash_attn,8000,no,c,7.25\n",
      "kernel,SeqKv,causal,label,measured_us,,\nflash_attn,\"4,096\",1,a "
      "b,\"1,234.5\",,\nflash_attn,\"8,000\",0,c,7.25,,\n",
      ",kernel,seq_kv,causal,label,measured_us\n0,flash_attn,4096,1,a b,1234.5\n1,flash_attn,8e3,0,c,7.25\n",
      "kernel,\"Seq\nKV\",causal,label,measured\u00a0us" + clean.substr(clean.find('\n')),
      "seq_kv, causal, and so on\n;;\n" + clean,
      "|kernel|seq_kv|causal|label|measured_us|\n|---|--:|---|---|---|\n|attention|4096|1|a "
      "b|1234.5|\n|sdpa|8000|0|c|7.25|\n",
      "kernel,seq_kv,causal,label,measured_us\nflash_attn,4096,1,a "
      "b,1234.5\n\xEF\xBB\xBFKernel,seq_kv,causal,label,measured_us\nflash_attn,8000,0,c,7.25\n",
  };
  for (const std::string& variant : variants) {
    CAPTURE(variant);
    CHECK(read_records(variant) == expected);
  }
}

TEST_CASE("one number that shows the decimal mark settles the rest of its table") {
  const auto cases = read_cases("m;measured_us\n1;381,477\n2;1\u00a0298,737\n");
  CHECK(cases.at(0).extras["measured_us"] == Value(381.477));
  CHECK(cases.at(1).extras["measured_us"] == Value(1298.737));
  CHECK_THAT(read_cases("m;measured_us\n1;381,477\n").at(0).error, mentions("could be 381477 or 381.477"));
}

TEST_CASE("a quoted cell keeps its separators, quotes and line breaks") {
  const auto cases = read_cases("m,label\n1,\"a, \"\"b\"\"\nc\"\n2,5\" disk\n");
  REQUIRE(cases.size() == 2);
  CHECK(cell_text(cases[0].extras["label"]) == "a, \"b\"\nc");
  CHECK(cell_text(cases[1].extras["label"]) == "5\" disk");
  CHECK_THAT(cases[1].where, mentions("cases.csv:4"));
}

TEST_CASE("a malformed or ambiguous row gets its line and cause, and later rows are still read") {
  const std::vector<std::pair<std::string, std::string>> faults{{"4.000;1", "m: '4.000' could be 4.000 or 4000"},
                                                                {"0;1", "m: 0 is too small"},
                                                                {"1;2;3", "3 cells and the header 2"},
                                                                {"1", "1 cells and the header 2"},
                                                                {"1;many", "n: 'many' is not a whole number"}};
  for (const auto& [row, cause] : faults) {
    const auto cases = read_cases("m;n\n" + row + "\n5;6\n");
    REQUIRE(cases.size() == 2);
    CHECK_THAT(cases[0].where, mentions("cases.csv:2"));
    CHECK_THAT(cases[0].error, mentions(cause));
    CHECK(cases[1].request.problem.n == 6);
  }
  CHECK_THAT(read_cases("m,n\n1,\"2\n3,4\n").back().error, mentions("never closed"));
  CHECK_THAT(read_cases("m,n\n4.096,1\n").back().error, mentions("not a whole number"));
}

TEST_CASE("what could be misread without a word gets one") {
  CHECK_THAT(read_cases("m,n\n#N/A,2\n").at(0).error, mentions("m: '#N/A' is not a whole number"));
  CHECK_THAT(read_cases("m,n,k\n4,096,512,\n").at(0).error, mentions("put quotes round"));
  CHECK(read_cases("m,n,k\n4,96,512,\n").at(0).error.empty());
  CHECK_THAT(read_table("dtype,fp16\n\nm,n\n1,2\n").warnings.at(0),
             mentions(":1: 'dtype,fp16' stands above the header"));
  CHECK(read_table("Batch,\n# gpu: ours\nm,n\n1,2\n").warnings.empty());

  const auto joined = read_cases("m,n\n1,2\nn,m\n3,4\n");
  REQUIRE(joined.size() == 2);
  CHECK_THAT(joined[1].where + joined[1].error, mentions(":3this is another header"));
}

TEST_CASE("a table is read up to each of its limits, and refused past it") {
  const auto with_columns = [](int count) {
    std::string header = "m";
    for (int column = 1; column < count; ++column) header.append(",seen_").append(std::to_string(column));
    return header + "\n7" + std::string(count - 1, ',') + '\n';
  };
  CHECK(read_cases(with_columns(1024)).at(0).request.problem.m == 7);
  CHECK_THROWS_WITH(read_cases(with_columns(1025)), mentions("more than 1024 columns"));

  const std::string label((1 << 20) - 2, 'x');
  CHECK(read_cases("m,label\n7," + label).at(0).extras["label"] == Value(label));
  CHECK_THROWS_WITH(read_cases("m,label\n77," + label), mentions("more than 1 MiB in line 2"));

  const auto with_breaks = [](int count) { return "m,label\n7,\"a" + std::string(count, '\n') + "b\"\n"; };
  CHECK(read_cases(with_breaks(99)).at(0).error.empty());
  CHECK_THAT(read_cases(with_breaks(100)).at(0).error, mentions("never closed"));

  const auto with_title = [](int lines) { return "Shapes" + std::string(lines, '\n') + "m\n7\n"; };
  CHECK(read_cases(with_title(19)).size() == 1);
  CHECK_THROWS_WITH(read_cases(with_title(20)), mentions("names no option"));
}

TEST_CASE("a table without a usable header is refused") {
  CHECK_THROWS_WITH(read_cases("\n"), mentions("is empty"));
  CHECK_THROWS_WITH(read_cases("1,2,3\n"), mentions("cases.csv:1: '1,2,3' names no option"));
  CHECK_THROWS_WITH(read_cases("m,n,M\n"), mentions("'m' appears twice"));
  CHECK_THROWS_WITH(CaseTable("no-such.csv"), mentions("no-such.csv cannot be opened"));
}

TEST_CASE("a column that looks like an option is refused, and any other passes through with one warning") {
  const std::vector<std::pair<std::string, std::string>> slips{
      {"seqlen", "seq"},         {"batch_size", "batch"}, {"num_heads", "heads"},     {"nheads", "heads"},
      {"head_size", "head_dim"}, {"casual", "causal"},    {"BLOCK_SIZE_M", "tile_m"}, {"gpu", "hw"},
      {"dtpye", "dtype"},        {"seqlen_k", "seq_kv"}};
  for (const auto& [heading, option] : slips) {
    CHECK_THROWS_WITH(read_cases("m," + heading + "\n"), mentions("looks like the option '" + option + "'"));
  }
  const Scratch scratch;
  CaseTable table(scratch.write("cases.csv", "m,id,Model,layer,notes,title,name,time,time_us\n1,007,b,c,d,e,f,g,9\n"));
  CHECK(table.take_warnings().size() == 1);
  const Record extras = table.next()->extras;
  CHECK(extras.fields().size() == 7);
  CHECK(extras["id"] == Value("007"));
}

TEST_CASE("an empty cell takes the command line's value, and a list repeats only the rows that it reaches") {
  const auto cases =
      read_cases("kernel,m,hw\ngemm,,\ngemm,7,a100\nflash_attn,,\n", {{"m", "1,2"}, {"hw", "h200"}, {"heads", "8"}});
  REQUIRE(cases.size() == 4);
  CHECK((cases[0].request.problem.m == 1 && cases[1].request.problem.m == 2 && cases[2].request.problem.m == 7));
  CHECK((cases[1].spec->hardware.name == "h200" && cases[2].spec->hardware.name == "a100"));
  CHECK(cases[3].request.problem.heads == 8);
  CHECK_THAT(read_cases("kernel,heads\ngemm,8\n")[0].error, mentions("does not apply"));
}

TEST_CASE("a table's GPU can be overruled") {
  const Scratch scratch;
  CaseSource cases({.options = {{"hw", "a100"}},
                    .table = scratch.write("cases.csv", "m,hw\n1,gone\n"),
                    .ignore_table_hardware = true});
  CHECK(cases.next()->spec->hardware.name == "a100");
}

TEST_CASE("the answers to a table are the same on any number of threads") {
  std::string text = "m,engine,label\n";
  for (int m = 0; m < 200; ++m) text += std::to_string(m * 37) + ",model,row\n";
  const Scratch scratch;
  const auto answers = [&](int threads) {
    CaseSource cases({.table = scratch.write("cases.csv", text)});
    std::vector<Record> records;
    answer_all(cases, [&](const Answer& each) { records.push_back(each.record); }, threads);
    return records;
  };
  const std::vector<Record> serial = answers(1);
  REQUIRE(serial.size() == 200);
  CHECK(answers(5) == serial);
  CHECK_THAT(cell_text(serial[0]["error"]), mentions("too small"));
  CHECK(serial[0]["label"] == Value("row"));
  CHECK(serial[199]["m"] == Value(Count{199} * 37));
}
