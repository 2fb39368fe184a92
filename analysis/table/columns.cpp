#include "analysis/table/columns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "model/errors.hpp"
#include "model/input/text.hpp"
#include "model/options/records.hpp"
#include "model/suggest.hpp"

namespace tilecast {
namespace {

/// What other tools call our options, without separators and without the filler below.
constexpr std::array<std::pair<std::string_view, std::string_view>, 19> other_names{{
    {"hw", "gpu hardware device"},
    {"kernel", "operator"},
    {"impl", "implementation backend library"},
    {"dtype", "type datatype precision indtype inputdtype"},
    {"out_dtype", "outputdtype outtype"},
    {"batch", "b bs bsz"},
    {"heads", "h hq qheads headsq queryheads attentionheads"},
    {"kv_heads", "hk hkv headsk headskv keyvalueheads"},
    {"seq", "s sequence context ctx tokens"},
    {"seq_q", "q sq qseq query queries"},
    {"seq_kv", "kv sk skv seqk kvseq keys"},
    {"head_dim", "d dim hdim dhead head"},
    {"causal", "mask"},
    {"window", "slidingwindow"},
    {"tile_m", "blockm bm"},
    {"tile_n", "blockn bn"},
    {"tile_k", "blockk bk"},
    {"splits", "splitk splitkv"},
    {"clock_mhz", "clock mhz"},
}};
constexpr std::array<std::string_view, 6> filler{"number", "num", "length", "len", "size", "count"};

/// Ordinary headings that happen to be one letter from an option.
constexpr std::array<std::string_view, 4> ordinary{"time", "title", "file", "patch"};

/// These change the problem, but are not modelled.
constexpr std::array<std::string_view, 3> not_modelled{"sparsity", "epilogue", "weight_dtype"};

std::string as_column_name(std::string_view heading) {
  std::string name = lower_case(trim(heading));
  std::ranges::replace_if(name, [](char letter) { return letter == ' ' || letter == '-'; }, '_');
  return name;
}

/// `heads` of `Num Heads (query)`.
std::string stem(std::string_view heading) {
  std::string word = as_column_name(heading.substr(0, heading.find_first_of("([")));
  std::erase_if(word, [](char letter) { return letter == '_' || letter == '.' || letter == '#'; });
  for (const std::string_view extra : filler) {
    if (const std::size_t at = word.find(extra); at != std::string::npos) word.erase(at, extra.size());
  }
  return word;
}

std::optional<std::string_view> known_as(std::string_view word) {
  if (const auto option = option_of_heading(word)) return option;
  for (const auto& [option, names] : other_names) {
    if (std::ranges::count(split(names, ' '), word) > 0) return option;
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string_view> option_of_heading(std::string_view heading) {
  if (name_distance(trim(heading), "hw") == 0) return "hw";
  if (name_distance(trim(heading), "mig") == 0) return "mig";
  for (const Option& option : options()) {
    if (name_distance(trim(heading), option.name) == 0) return option.name;
  }
  return std::nullopt;
}

std::optional<std::string_view> mistaken_option(std::string_view heading) {
  const std::string word = stem(heading);
  if (std::ranges::count(ordinary, word) > 0) return std::nullopt;
  if (const auto option = known_as(word)) return option;
  for (const std::string_view prefix : {"n", "is", "use"}) {
    if (!word.starts_with(prefix) || word.size() < prefix.size() + 3) continue;
    if (const auto option = known_as(word.substr(prefix.size()))) return option;
  }
  for (const Option& option : options()) {
    const int slips = option.name.size() >= 8 ? 2 : option.name.size() >= 3 ? 1 : 0;
    if (name_distance(word, option.name) <= slips) return option.name;
  }
  return std::nullopt;
}

Column read_heading(std::string_view heading) {
  const std::string name = as_column_name(heading);
  if (name.empty()) return {};
  if (const auto known = option_of_heading(heading)) {
    const Option* option = find_option(*known);
    return {Column::Kind::option, std::string(*known), option == nullptr ? OptionType::word : option->access.type};
  }
  if (name == "label") return {Column::Kind::label, name};
  if (name.starts_with("measured_") || name.starts_with("seen_"))
    return {Column::Kind::observed, name, OptionType::number};
  if (std::ranges::count(result_columns({}), name) > 0) return {Column::Kind::result, name};
  if (std::ranges::count(not_modelled, name) > 0) {
    throw InputError(fmt::format("column {} asks for something that is not modelled; remove it", quote(heading)));
  }
  if (const auto meant = mistaken_option(heading)) {
    throw InputError(
        fmt::format("column {} looks like the option '{}'; rename it to that, or to 'seen_{}' to pass it through",
                    quote(heading), *meant, name));
  }
  return {Column::Kind::other, std::string(trim(heading))};
}

}  // namespace tilecast
