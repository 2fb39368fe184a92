#include "triton/launch_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <filesystem>
#include <map>

#include "base/errors.hpp"
#include "base/input/text_file.hpp"
#include "base/short_id.hpp"
#include "triton/ir/reader.hpp"
#include "triton/launch_json.hpp"

namespace tilecast::triton {
namespace {

constexpr std::size_t most_extras = 256;
constexpr std::size_t most_recent_bytes = std::size_t{2} << 20;  // of the texts behind what is kept

/// Finds where each object of a file ends.
class Splitter {
 public:
  /// Gives the length of the text's start that ends the open object, or nothing if that goes on.
  std::optional<std::size_t> end_in(std::string_view text) {
    bool quoted = false;
    for (std::size_t at = 0; at < text.size(); ++at) {
      if (quoted && text[at] == '\\') {
        ++at;
      } else if (text[at] == '"') {
        quoted = !quoted;
      } else if (!quoted && text.substr(at, 2) == "//") {
        break;
      } else if (!quoted && text[at] == '{') {
        ++depth_;
      } else if (!quoted && text[at] == '}') {
        --depth_;
        if (depth_ == 0) return at + 1;
      }
    }
    return std::nullopt;
  }

  bool is_open() const { return depth_ > 0; }

 private:
  int depth_ = 0;
};

std::string id_of(const KernelLaunch& launch) {
  ShortId id;
  const auto add = [&](const auto& numbers) {
    for (const Count number : numbers) id.add(number);
  };
  id.add(*launch.program->text);
  add(launch.grid);
  id.add(launch.ctas);
  if (launch.max_registers) id.add(*launch.max_registers);
  for (const Argument& argument : launch.arguments) {
    const ArrayArgument* array = argument.array();
    if (array == nullptr) {
      const Count* whole = std::get_if<Count>(&argument.value);
      id.add(whole != nullptr ? *whole : std::bit_cast<Count>(std::get<double>(argument.value)));
      continue;
    }
    add(array->shape);
    add(array->strides);
    add(std::array{array->buffer.value_or(-1), array->offset_bytes});
    if (array->contents) add(array->contents->values);
  }
  return id.text();
}

}  // namespace

struct LaunchFile::Recent {
  std::filesystem::path folder;
  std::map<std::string, std::shared_ptr<const Program>> programs;
  std::map<std::string, std::shared_ptr<const Contents>> contents;
  std::size_t bytes = 0;

  template <typename Kept, typename Read>
  std::shared_ptr<const Kept> find(std::map<std::string, std::shared_ptr<const Kept>>& kept, std::string given,
                                   std::size_t limit, const Read& read) {
    if (const auto found = kept.find(given); found != kept.end()) return found->second;
    if (bytes > most_recent_bytes) *this = {folder};
    std::string portable = given;
    std::ranges::replace(portable, '\\', '/');
    const std::string path = (folder / portable).string();
    std::string text = read_text_file(path, limit);
    bytes += text.size();
    auto made = std::make_shared<const Kept>(read(std::move(text), path));
    return kept[std::move(given)] = std::move(made);
  }
};

LaunchFile::LaunchFile(const std::string& path)
    : recent_(std::make_shared<Recent>(Recent{std::filesystem::path(path).parent_path()})) {
  if (recent_->folder.empty()) recent_->folder = ".";
  TextFile file(path, most_launch_bytes);
  name_ = file.name();
  Splitter splitter;
  std::size_t bytes = 0;
  while (const auto line = file.next_line()) {
    bytes += line->size();
    if (bytes > most_launch_file_bytes) throw InputError(name_ + ": it passes the limit of 256 MiB; split it");
    // A line of a JSON Lines file that lacks a brace spoils only itself.
    if (line->starts_with("{\"")) splitter = {};
    for (std::string_view rest = *line;;) {
      if (!splitter.is_open()) {
        rest.remove_prefix(std::min(rest.find_first_not_of(" \t[],"), rest.size()));
        if (rest.empty() || rest.starts_with("//")) break;
        if (!rest.starts_with('{')) {
          const bool is_ir = rest.starts_with("#loc") || rest.starts_with("module");
          refuse_at(name_, static_cast<int>(file.line_number()),
                    is_ir ? "this is a kernel's IR; give a JSON file that names it as \"ir\", with its grid and args"
                          : "this is no launch; give a JSON object with ir, grid and args, or one on each line");
        }
        entries_.push_back({file.line_number()});
      }
      const std::size_t end = splitter.end_in(rest).value_or(rest.size());
      if (entries_.back().text.append(rest.substr(0, end)).append("\n").size() > most_launch_bytes)
        refuse_at(name_, static_cast<int>(entries_.back().line),
                  "the launch passes the limit of 16 MiB; give fewer values");
      if (splitter.is_open()) break;
      rest.remove_prefix(end);
    }
  }
  if (entries_.empty()) throw InputError(name_ + ": it holds no launch");
  for (const Entry& entry : entries_) {
    const Record own = parse_extras(entry.text);
    for (const Field& field : own.fields()) {
      if (std::ranges::count(extra_names_, field.name) == 0) extra_names_.push_back(field.name);
      if (extra_names_.size() > most_extras)
        throw InputError(name_ + ": over 256 members pass through; leave some out");
    }
  }
}

Record LaunchFile::extras(std::size_t index) const {
  const Record own = parse_extras(entries_[index].text);
  Record all;
  for (const std::string& name : extra_names_) all.set(name, own[name]);
  return all;
}

void LaunchFile::forget() { *recent_ = {recent_->folder}; }

IdentifiedLaunch LaunchFile::launch(std::size_t index) {
  const auto read_contents = [](const std::string& text, const std::string& path) {
    try {
      return parse_contents(text);
    } catch (const InputError& error) {
      throw InputError(path + ": " + error.what());
    }
  };
  KernelLaunch launch = parse_launch(
      entries_[index].text,
      {[&](const std::string& path) { return recent_->find(recent_->programs, path, most_ir_bytes, read_program); },
       [&](const std::string& path) {
         return recent_->find(recent_->contents, path, most_launch_bytes, read_contents);
       }});
  std::string id = id_of(launch);
  return {std::move(launch), std::move(id)};
}

}  // namespace tilecast::triton
