// What each option that writes a file may replace.
#include <map>
#include <string>
#include <vector>

#include "tests/support/catch.hpp"
#include "tests/validate/fake_rig.hpp"

namespace {

const std::string source = TILECAST_SOURCE_DIR;
const std::string calibration = source + "/validate/recorded/h100/microbenchmarks.json";
const std::string calibrate = "tilecast calibrate --replay '" + calibration + "' ";

/// A command that lacks only its file's name, and the file of that kind which version 0.1 wrote.
struct Writer {
  std::string command;
  std::string released;
};

const std::vector<Writer> writers{
    {"tilecast predict --plot ", source + "/tests/cli/released/picture.svg"},
    {"tilecast predict --report ", source + "/tests/cli/released/page.html"},
    {"tilecast predict --mnk 256 --trace ", source + "/tests/cli/released/timeline.json"},
    {calibrate + "--out ", source + "/tests/store/fixtures/version_2/calibrated.json"},
    {calibrate + "--raw ", source + "/validate/recorded/h200/microbenchmarks.json"},
};

const std::map<std::string, std::string> users_files{
    {"torch_trace",
     "\n{\n  \"schemaVersion\": 1,\n  \"deviceProperties\": [],\n  \"traceEvents\": [{\"ph\": \"X\"}]\n}"},
    {"compact_trace",
     "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
     R"({"ph":"M","pid":1,"name":"process_name","args":{"name":"/device:GPU:0"}}]})"},
    {"drawing", R"(<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><text>Tilecast</text></svg>)"},
    {"page", "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<title>My Tilecast report</title>"},
    {"spec", "{\n  \"format\": 1,\n  \"extends\": \"h100\",\n  \"sm.count\": 144\n}\n"},
    {"config", R"({"model_type": "llama"})"},
    {"table", "m,n\n8,8\n"},
    {"letter", "x"},
};

struct UsersFolder : FakeRig {
  UsersFolder() {
    for (const auto& [name, bytes] : users_files) scratch.write("mine/" + name, bytes);
    output(
        "gzip <mine/torch_trace >mine/packed\n"
        "python3 -c 'import sqlite3; sqlite3.connect(\"mine/notes\").execute(\"CREATE TABLE notes (text)\")'\n"
        "cp -r mine copy");
  }

  /// The message of a command that must be refused before it has printed or stored anything.
  std::string refusal(const std::string& command) const {
    const ShellResult result = run(command);
    CAPTURE(command, result.err);
    CHECK(result.status == 2);
    CHECK(result.out.empty());
    CHECK_FALSE(std::filesystem::exists(scratch.folder() / "results.db"));
    return result.err;
  }

  void check_nothing_lost() const { CHECK(run("diff -r mine copy").status == 0); }
};

}  // namespace

TEST_CASE_METHOD(UsersFolder, "no option replaces a user's own file") {
  for (const auto& file : std::filesystem::directory_iterator(scratch.folder() / "mine")) {
    const std::string path = "mine/" + file.path().filename().string();
    for (const Writer& writer : writers) CHECK_THAT(refusal(writer.command + path), mentions("would overwrite"));
    CHECK_THAT(refusal("tilecast predict --save --db " + path), mentions("not a Tilecast results database"));
  }
  check_nothing_lost();
}

TEST_CASE_METHOD(UsersFolder, "every command refuses before it measures or predicts") {
  for (const std::string command :
       {"tilecast explore --impl triton --measure", "tilecast network --preset bert-base --save", "tilecast validate",
        "tilecast validate --replay", "tilecast query"}) {
    for (const char* option : {" --plot mine/drawing", " --report mine/page", " --db mine/notes"})
      refusal(command + option);
  }
  for (const std::string option : {"--out mine/spec", "--raw mine/spec", "--db mine/notes"})
    refusal("tilecast calibrate " + option);
  CHECK(output("ls bin | grep -c log || true") == "0\n");
  check_nothing_lost();
}

TEST_CASE_METHOD(UsersFolder, "a refusal says what the file is, and names the option that has a use for it") {
  output("cp mine/packed run.pt.trace.json.gz; cp '" + calibration + "' raw.json");
  for (const auto& [command, kind, option] : std::vector<std::tuple<std::string, std::string, std::string>>{
           {"predict --trace mine/torch_trace", "a profiler's trace", "mean --measured,"},
           {"predict --trace run.pt.trace.json.gz", "a profiler's trace", "mean --measured,"},
           {"predict --trace mine/spec", "a spec of your own", "mean --hw,"},
           {"predict --trace mine/config", "a model's config", "mean 'tilecast network --config',"},
           {"network --preset bert-base --report mine/config", "a model's config", "mean --config,"},
           {"predict --report mine/table", "a table", "mean --cases,"},
           {"predict --save --db mine/table", "a table", "mean --cases,"},
           {"query --report mine/notes", "a database", "mean --db,"},
           {"calibrate --out mine/spec", "a spec of your own", "mean --hw,"},
           {"calibrate --out raw.json", "raw measurements", "mean --replay,"},
           {"validate --plot raw.json", "raw measurements", "mean 'tilecast calibrate --replay',"}}) {
    CHECK_THAT(refusal("tilecast " + command), mentions(kind) && mentions(option));
  }
}

TEST_CASE_METHOD(FakeRig, "an option replaces its own kind of file, of any release, and no other kind") {
  for (const Writer& writer : writers) {
    CAPTURE(writer.command);
    output("cp '" + writer.released + "' old; sed 's/$/\\r/' old >windows; : >empty; ln -sf old link");
    for (const Writer& other : writers) {
      if (&other != &writer) CHECK(run(other.command + "old").status == 2);
    }
    CHECK(run("cmp old '" + writer.released + "'").status == 0);
    output("touch -d 2020-01-01 old windows before");
    for (const std::string name : {"link", "old", "windows", "empty"}) output(writer.command + name);
    CHECK(run("[ old -nt before -a windows -nt before -a -s empty -a -L link ]").status == 0);
    output(writer.command + "/dev/null; " + writer.command + ">(cat >/dev/null)");
  }
}

TEST_CASE_METHOD(FakeRig, "a calibrated spec that has gained a key of the user's own is theirs") {
  output(calibrate + R"(--out gpu.json; sed -i 's/"extends": "h100",/& "links.network_gb_s": 25,/' gpu.json)");
  CHECK_THAT(run(calibrate + "--out gpu.json").err, mentions("a spec of your own"));
  CHECK_THAT(output("cat gpu.json"), mentions("links.network_gb_s"));
}

TEST_CASE_METHOD(UsersFolder, "an output is never an input or another output of its command") {
  output("cp '" + calibration + "' raw.json; " + calibrate + "--out base.json --db other.db; cp base.json base.copy\n" +
         "ln -s new dangling; ln -s . here");
  scratch.write("child.json", R"({"extends": "base.json"})");
  for (const auto& [command, cause] : std::vector<std::pair<std::string, std::string>>{
           {"tilecast predict --plot new --report ./new", "--report names"},
           {"tilecast predict --plot dangling --trace here/new", "--trace names"},
           {"tilecast predict --save --db new --plot new", "--db names"},
           {"TILECAST_DB=new tilecast validate --replay --report new", "the results database"},
           {"tilecast predict --plot printed >printed", "the printed output"},
           {"tilecast calibrate --replay raw.json --raw raw.json", "--replay names"},
           {calibrate + "--hw base.json --out base.json", "--hw names"},
           {calibrate + "--hw child.json --out base.json", "the spec of --hw extends"}}) {
    CHECK_THAT(refusal(command), mentions("would overwrite") && mentions(cause));
  }
  output("test ! -e new; cmp base.json base.copy");
  output(calibrate + "--out /dev/null --raw /dev/null; touch a; tilecast predict --save --tag a --plot a");
}

TEST_CASE_METHOD(UsersFolder, "a tag with nothing to store is refused") {
  CHECK_THAT(refusal("tilecast predict --tag first"), mentions("add --save"));
}
