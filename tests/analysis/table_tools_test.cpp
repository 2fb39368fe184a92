// Tables as R, pandas, nvbench and the CUTLASS profiler write them.
#include <fmt/core.h>

#include "analysis/answers.hpp"
#include "ops/gemm/problem.hpp"
#include "tests/analysis/table_cases.hpp"
#include "tests/support/catch.hpp"

using namespace tilecast;

namespace {

std::vector<Record> questions_in(const std::string& text, const std::vector<Cell>& options = {}) {
  std::vector<Record> records;
  for (const SourcedCase& each : read_cases(text, options)) {
    INFO(each.where);
    REQUIRE(each.error.empty());
    Record& record = records.emplace_back(case_record(each.request));
    record.set("hw", each.spec->hardware.name);
    record.set("measured_us", cell_text(each.extras["measured_us"]));
  }
  return records;
}

const std::string nvbench_header =
    "Benchmark,Device,Device Name,T,M (pow2),M,N,K,Skipped,Samples,CPU Time (sec),Noise,GPU Time (sec),Noise,Samples,"
    "Batch GPU (sec),Rows,Cols\n";

const std::string profiler_header =
    "Problem,Provider,OperationKind,Operation,Disposition,Status,gemm_kind,m,n,k,A,B,C,D,alpha,beta,split_k_slices,"
    "batch_count,op_class,cta_m,cta_n,cta_k,cluster_m,cluster_n,stages,warps_m,warps_n,warps_k,Bytes,Flops,Runtime,"
    "GB/s,GFLOPs\n";
const std::string profiled_gemm =
    "1,CUTLASS,gemm,cutlass_tensorop_f16_s16816gemm_f16_256x128_32x3_tn_align8,passed,success,universal,2048,1024,512,"
    "f16:row,f16:column,f16:column,f16:column,1,0,1,1,tensorop,256,128,32,1,1,3,4,2,1,7340032,2151677952,0.0215,317.95,"
    "100078\n";

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  REQUIRE(text.find(from) != std::string::npos);
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

}  // namespace

TEST_CASE("a mark for no value is an empty cell, but in a user's own text") {
  const auto clean = questions_in("kernel,m,seq,rows,measured_us\ngemm,512,,,\nflash_attn,,2048,,5\n");
  for (const char* mark : {"NA", "\"NA\"", "N/A", "NaN", "<NA>", "NULL", "\\N", "-"}) {
    CAPTURE(mark);
    CHECK(questions_in(fmt::format("kernel,m,seq,rows,measured_us\ngemm,512,{0},{0},{0}\n{0},{0},{0},{0},{0}\n"
                                   "flash_attn,{0},2048,{0},5\n",
                                   mark)) == clean);
  }
  CHECK(read_cases("m,n\nNA,8\n", {{"m", "7"}}).at(0).request.problem.as<GemmProblem>().m == 7);
  const Record extras = read_cases("m,label,region\n1,NA,NA\n").at(0).extras;
  CHECK((extras["label"] == Value("NA") && extras["region"] == Value("NA")));
}

TEST_CASE("a switch reads as pandas, R and spreadsheets save it") {
  for (const std::string on : {"1,0", "1.0", "1,00", "TRUE", "T", "WAHR", "VRAI"})
    CHECK(read_cases("m;persistent\n512,0;" + on + "\n").at(0).request.schedule.persistent == true);
  for (const std::string off : {"0,0", "0.0", "False", "F", "FALSCH"})
    CHECK(read_cases("m;persistent\n512,0;" + off + "\n").at(0).request.schedule.persistent == false);
  CHECK_THAT(read_cases("m;persistent\n1;0,1\n").at(0).error, mentions("neither on nor off"));
}

TEST_CASE("a measured time is read in the unit of its cell or its heading") {
  for (const std::string table : {"measured_us\n1,350", "measured_ms\n1,0.35", "Measured time [s]\n1,3.5e-4",
                                  "Measured (µs)\n1,350", "measured_us\n1,0.35 ms", "measured_ms\n1,350us"}) {
    CAPTURE(table);
    CHECK(cell_text(read_cases("m," + table).at(0).extras["measured_us"]) == "350");
  }
  CHECK(read_cases("m,measured_ms\n1,0.35\n").at(0).extras["measured_ms"] == Value(0.35));
  CHECK(read_cases("m,measured_ms,measured_us\n1,9,350\n").at(0).extras["measured_us"] == Value(Count{350}));
  CHECK(read_cases("m,measured_ms,measured_s\n1,9,350\n").at(0).extras["measured_us"] == Value());
}

TEST_CASE("a repeated column is an error only if it is read") {
  const Record extras =
      read_cases("m,note,note,note_2,seen_x,seen_x,bytes,bytes,tflops,tflops\n1,a,b,c,1,2,d,e,0,0\n").at(0).extras;
  CHECK(extras.fields() == std::vector<Field>{{"note", "a"},
                                              {"note_3", "b"},
                                              {"note_2", "c"},
                                              {"seen_x", Count{1}},
                                              {"seen_x_2", Count{2}},
                                              {"bytes", "d"},
                                              {"bytes_2", "e"}});
  const auto mixed = read_cases("kernel,bytes,bytes\ngemm,a,b\nall_reduce,64,128\n");
  CHECK((mixed.at(0).error.empty() && mixed.at(0).extras["bytes_2"] == Value("b")));
  CHECK_THAT(mixed.at(1).error, mentions("bytes is given twice"));
  for (const char* header : {"m,n,n\n", "m,measured_us,measured_us\n", "m,count,count\n"})
    CHECK_THROWS_WITH(read_cases(header), mentions("appears twice"));
  CHECK_THROWS_WITH(read_cases("rows,rows\n", {{"kernel", "softmax"}}), mentions("appears twice"));
}

TEST_CASE("JSON given as a table is named as such") {
  for (const char* text : {"[\n{\"hw\": \"h100\", \"m\": 1}\n]", "\xEF\xBB\xBF{\r\n  \"m\": 1\r\n}",
                           "{\"m\": 1}\n{\"m\": 2}\n", R"( [["m", "n"], [1, 2]])", "[]"}) {
    CHECK_THROWS_WITH(read_cases(text), mentions("cases.csv is JSON, and a case table is CSV"));
  }
  CHECK(read_cases("[Draft] shapes\nm,n\n1,2\n").size() == 1);
}

TEST_CASE("nvbench's table reads as the cases that it timed") {
  const std::string table =
      nvbench_header +
      "my_gemm,0,NVIDIA A100-SXM4-80GB,F16,2^10,1024,512,256,No,900,3.1e-05,0.02,2.5e-05,0.01,7000,2e-05,,\n"
      "my_gemm,0,NVIDIA A100-SXM4-80GB,__nv_bfloat16,2^11,2048,512,256,Yes,,,,,,,,,\n"
      "bench_layer_norm_f32,1,NVIDIA H200,,,,,,No,,,,,,7000,0.0001,64,1024\n";
  const auto expected = questions_in(
      "hw,kernel,dtype,m,n,k,rows,cols,cache,measured_us\na100,gemm,fp16,1024,512,256,,,cold,25\n"
      "a100,gemm,bf16,2048,512,256,,,,\nh200,layernorm,fp32,,,,64,1024,warm,100\n");
  CHECK(questions_in(table) == expected);
  CHECK(questions_in(replaced(replaced(table, ",", ";"), ".", ",") + "\n;;\n# end\n") == expected);
  CHECK(questions_in("```csv\n" + replaced(table, "NVIDIA ", "NVIDIA\u00a0") + "```\n") == expected);
  CHECK(questions_in(table + table).size() == 6);
  const ReadTable read = read_table(table);
  CHECK(read.warnings.empty());
  CHECK(read.cases[0].extras["label"] == Value("my_gemm"));
  CHECK(read.cases[0].extras["seen_noise_2"] == Value(0.01));
}

TEST_CASE("a benchmark that does not show what it times is refused, unless options say") {
  const auto table = [](const std::string& name, const std::string& axis, const std::string& value) {
    return fmt::format("Benchmark,Device,Device Name,{},Skipped,GPU Time (sec)\n{},0,NVIDIA H200,{},No,1e-5\n", axis,
                       name, value);
  };
  CHECK_THAT(read_cases(table("saxpy", "N", "64")).at(0).error, mentions("does not say which kernel"));
  CHECK_THAT(read_cases(table("gemm_softmax", "N", "64")).at(0).error, mentions("does not settle which kernel"));
  CHECK_THAT(read_cases(table("gemm", "Variant", "2")).at(0).error, mentions("no axis gives a size"));
  CHECK_THAT(read_cases(table("gemm", "Kind", "F16"), {{"m", "8"}}).at(0).error, mentions("'Kind' holds a type"));
  CHECK(questions_in(table("saxpy_f32", "Elements", "64"), {{"kernel", "elementwise"}, {"dtype", "fp16"}}) ==
        questions_in("hw,kernel,dtype,elements,measured_us\nh200,elementwise,fp16,64,10\n"));
}

TEST_CASE("the CUTLASS profiler's GEMMs read with their types, layouts, schedules and times") {
  const std::string ours = "impl,dtype,m,n,k,layout,tile,stages,warps,splits,specialize,measured_us\n";
  const auto expected = questions_in(ours + "cutlass,fp16,2048,1024,512,nt,256x128x32,3,8,1,off,21.5\n");
  CHECK(questions_in(profiler_header + profiled_gemm) == expected);
  CHECK(questions_in(replaced(replaced(profiler_header + profiled_gemm, ",", ";"), ".", ",")) == expected);
  // Columns of 1,001 elements are not aligned, which only the transposed GEMM can say of a row-major output.
  CHECK(questions_in(profiler_header + replaced(profiled_gemm, ",2048,", ",1001,")) ==
        questions_in(ours + "cutlass,fp16,1024,1001,512,nt,128x256x32,3,8,1,off,21.5\n"));
  CHECK(questions_in(profiler_header + replaced(profiled_gemm, "passed", "incorrect")) ==
        questions_in(ours + "cutlass,fp16,2048,1024,512,nt,256x128x32,3,8,1,off,\n"));

  const std::string hopper = replaced(replaced(profiled_gemm, "cutlass_tensorop", "cutlass3x_sm90_0_tnn"),
                                      "256,128,32,1,1,3,", "128,128,64,2,1,7,");
  const Record pipelined = answer(read_cases(profiler_header + hopper).at(0)).record;
  CHECK((pipelined["error"] == Value("") && pipelined["cluster"] == Value("2x1")));

  const SourcedCase tagged = read_cases("gpu," + profiler_header + "a100," + profiled_gemm).at(0);
  const Record answered = answer(tagged).record;
  CHECK(answered["error"] == Value(""));
  CHECK((answered["hw"] == Value("a100") && answered["tiles"] == Value(Count{64})));
}

TEST_CASE("the CUTLASS profiler's convolutions read, and what no case states is refused by its row") {
  const std::string convolution =
      "Problem,Provider,OperationKind,Operation,Disposition,Status,conv_kind,n,h,w,c,k,r,s,p,q,pad_h,pad_w,stride_h,"
      "stride_w,dilation_h,dilation_w,Activation,Filter,Output,beta,op_class,Runtime\n"
      "1,CUTLASS,conv2d,any,passed,success,fprop,8,28,14,64,32,3,3,14,7,1,1,2,2,1,1,f16:nhwc,f16:nhwc,f16:nhwc,0,"
      "tensorop,0.5\n";
  CHECK(questions_in(convolution) ==
        questions_in("kernel,dtype,batch,height,width,in_channels,out_channels,filter,stride,pad,measured_us\n"
                     "conv2d,fp16,8,28,14,64,32,3,2,1,500\n"));
  CHECK_THAT(read_cases(replaced(convolution, "fprop", "wgrad")).at(0).error, mentions("only the forward pass"));

  const std::vector<std::array<std::string, 3>> faults{{",1,0,1,1,", ",1,2,1,1,", "profile with --beta=0"},
                                                       {"align8", "align2", "loads fewer elements"},
                                                       {"f16:row", "cf32:row", "no such type"},
                                                       {",tensorop,", ",simt,", "on tensor cores only"},
                                                       {",passed,", ",", "32 cells and the header 33"}};
  for (const auto& [from, to, cause] : faults) {
    const auto cases = read_cases(profiler_header + replaced(profiled_gemm, from, to).append(profiled_gemm));
    CHECK_THAT(cases.at(0).error, mentions(cause));
    CHECK(cases.at(1).error.empty());
  }
}
