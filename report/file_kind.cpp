#include "report/file_kind.hpp"

#include <algorithm>
#include <array>
#include <fstream>
#include <string>

#include "base/errors.hpp"
#include "base/input/text.hpp"
#include "base/input/text_file.hpp"
#include "model/hardware/layer.hpp"
#include "model/plan/json.hpp"
#include "model/plan/limits.hpp"

namespace tilecast {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t head_bytes = std::size_t{16} << 10;
constexpr std::size_t max_spec_bytes = std::size_t{1} << 20;

struct Signature {
  FileKind kind;
  std::string_view start;
  std::string_view later;  ///< anywhere in the head
};

// Profilers write the same format as `trace_json`, and some begin with the same member, so its first event counts too.
constexpr std::array signatures{
    Signature{FileKind::picture, R"(<svg xmlns="http://www.w3.org/2000/svg" width=")",
              "\" font-family=\"Helvetica, Arial, 'Liberation Sans', sans-serif\">\n<rect width=\""},
    Signature{FileKind::page, "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n", "<title>Tilecast report</title>\n<link"},
    Signature{FileKind::timeline,
              "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
              R"({"ph":"M","pid":1,"tid":1,"name":"process_name","args":{"name":"GPU"}},)",
              R"({"ph":"M","pid":1,"tid":1,"name":"process_sort_index","args":{"sort_index":1}})"},
    Signature{FileKind::raw_measurements, "{\n  \"format\": ", ",\n  \"measured_at\": "},
    Signature{FileKind::database, "SQLite format 3", ""},
    Signature{FileKind::profiler_trace, "", "\"traceEvents\""},
    Signature{FileKind::profiler_trace, "", "\"deviceProperties\""},
    Signature{FileKind::config, "", "\"model_type\""},
};

/// Without carriage returns, which version control may have added.
std::string head_of(const fs::path& path) {
  std::string head(head_bytes, '\0');
  head.resize(std::ifstream(path, std::ios::binary).read(head.data(), std::ssize(head)).gcount());
  std::erase(head, '\r');
  return head;
}

FileKind kind_of_spec(const fs::path& path) try {
  const SpecLayer layer = parse_layer(read_text_file(fs::absolute(path).string(), max_spec_bytes));
  const auto is_measured = [](const SpecEntry& entry) {
    return entry.origin.kind == Origin::Kind::device_query || entry.origin.kind == Origin::Kind::microbenchmark;
  };
  if (layer.entries.empty()) return layer.extends.empty() ? FileKind::other : FileKind::spec;
  const SpecEntry* product = find_entry(layer.entries, "product");
  const bool calibrated = !layer.extends.empty() && product != nullptr &&
                          to_text(product->value).ends_with(", calibrated") &&
                          std::ranges::all_of(layer.entries, is_measured);
  return calibrated ? FileKind::calibrated_spec : FileKind::spec;
} catch (const InputError&) {
  return FileKind::other;
}

FileKind kind_of_plan(const fs::path& path) try {
  const std::string text = read_text_file(fs::absolute(path).string(), plan_limits::file_bytes);
  return trim(plan_json(parse_plan(text))) == trim(text) ? FileKind::plan : FileKind::own_plan;
} catch (const InputError&) {
  return FileKind::other;
}

bool looks_like_table(std::string_view head) {
  const std::string_view line = trim(head.substr(0, head.find('\n')));
  return line.find_first_of("{[<") != 0 && line.find_first_of(",;\t") != std::string_view::npos &&
         head.find('\0') == std::string_view::npos;
}

}  // namespace

FileKind kind_of_file(const fs::path& path) {
  std::error_code missing;
  if (!fs::is_regular_file(path, missing) || fs::file_size(path, missing) == 0) return FileKind::none;
  const std::string head = head_of(path);
  for (const auto& [kind, start, later] : signatures) {
    if (head.starts_with(start) && head.find(later) != std::string::npos) return kind;
  }
  const std::string name = lower_case(path.filename().string());
  if (head.starts_with("\x1F\x8B") && name.find(".json") != std::string::npos) return FileKind::profiler_trace;
  for (const auto kind_of : {kind_of_spec, kind_of_plan}) {
    if (const FileKind kind = kind_of(path); kind != FileKind::other) return kind;
  }
  return name.ends_with(".csv") || looks_like_table(head) ? FileKind::table : FileKind::other;
}

std::string_view description(FileKind kind) {
  switch (kind) {
    case FileKind::none:
      return "empty";
    case FileKind::picture:
      return "a picture of results";
    case FileKind::page:
      return "a page of results";
    case FileKind::timeline:
      return "a timeline of the simulator";
    case FileKind::calibrated_spec:
      return "a calibrated spec";
    case FileKind::raw_measurements:
      return "a calibration's raw measurements";
    case FileKind::plan:
      return "a plan";
    case FileKind::own_plan:
      return "a plan of your own";
    case FileKind::profiler_trace:
      return "a profiler's trace";
    case FileKind::spec:
      return "a spec of your own";
    case FileKind::config:
      return "a model's config";
    case FileKind::table:
      return "a table";
    case FileKind::database:
      return "a database";
    case FileKind::other:
      break;
  }
  return "a file that Tilecast did not write";
}

}  // namespace tilecast
