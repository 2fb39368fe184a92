#include "analysis/table/columns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>

#include "analysis/table/cells.hpp"
#include "base/errors.hpp"
#include "base/input/text.hpp"
#include "base/names.hpp"
#include "base/suggest.hpp"
#include "ops/options/records.hpp"

namespace tilecast {
namespace {

using Names = std::vector<std::string_view>;

/// What other tools call our options, without separators. The filler below may be added to any.
constexpr auto other_names = std::to_array<std::pair<std::string_view, std::string_view>>({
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
    {"value_dim", "dv vdim vheaddim headdimv"},
    {"weight_dtype", "wdtype bdtype weighttype weightprecision"},
    {"sparsity", "sparse"},
    {"epilogue", "epilog activation act"},
    {"experts", "e localexperts routedexperts"},
    {"top_k", "expertspertok expertspertoken activeexperts"},
    {"tokens", "t bs"},
    {"in_channels", "c ci cin ic inc inch channels inputchannels"},
    {"out_channels", "co cout oc outc outch filters outputchannels"},
    {"height", "h ih hin inh inputheight imagesize"},
    {"width", "w iw win inw inputwidth imagesize"},
    {"filter", "r s kh kw ks ksize kernelsize filterh filterw"},
    {"stride", "strideh stridew"},
    {"pad", "padding padh padw"},
    {"rows", "r"},
    {"cols", "c columns hidden hiddendim dim features"},
    {"op", "ops operation function"},
    {"elements", "numel elems size"},
    {"gpus", "world ranks devices procs"},
    {"nodes", "hosts machines"},
    {"bytes", "size message msg messagebytes buffer sizebytes"},
    {"algorithm", "algo"},
});
/// Those of other tools' names that can mean nothing else, and so are read as the option. Each resembles a `reserved`
/// option, so that none has ever passed through as a column of the user's own.
constexpr auto synonyms = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"hw", "gpu hardware"},
    {"impl", "implementation"},
    {"dtype", "datatype inputdtype"},
    {"out_dtype", "outputdtype"},
    {"batch", "batchsize bsz"},
    {"heads", "numheads nheads qheads numqheads queryheads attentionheads numattentionheads"},
    {"kv_heads", "numkvheads nkvheads keyvalueheads numkeyvalueheads"},
    {"seq", "seqlen seqlength sequencelength"},
    {"seq_q", "seqlenq qseqlen qlen"},
    {"seq_kv", "seqlenk seqlenkv kvseqlen kvlen"},
    {"head_dim", "headsize dhead"},
    {"causal", "iscausal"},
    {"window", "windowsize slidingwindow"},
    {"tile_m", "blockm blocksizem"},
    {"tile_n", "blockn blocksizen"},
    {"tile_k", "blockk blocksizek"},
    {"stages", "numstages"},
    {"warps", "numwarps"},
    {"group_m", "groupsizem"},
    {"splits", "numsplits splitk"},
});
constexpr std::array<std::string_view, 6> filler{"number", "num", "length", "len", "size", "count"};

/// Ordinary headings that happen to be one letter from an option.
constexpr std::array<std::string_view, 10> ordinary{"counts", "time",   "title", "file", "patch",
                                                    "notes",  "weight", "pid",   "min",  "mib"};

/// A table of GEMMs or attention is refused for a heading that resembles one of these. The list must not grow: a table
/// with a column of the user's own has to stay good when an option of that name, or one like it, is added.
constexpr auto reserved = std::to_array<std::string_view>(
    {"hw",         "kernel",     "impl",   "dtype",   "out_dtype", "kv_dtype", "batch",     "mnk",
     "m",          "n",          "k",      "layout",  "heads",     "kv_heads", "seq",       "seq_q",
     "seq_kv",     "causal",     "window", "tile",    "head_dim",  "tile_m",   "tile_n",    "tile_k",
     "stages",     "warps",      "splits", "group_m", "cluster",   "cache",    "registers", "swizzle",
     "persistent", "specialize", "load",   "fuse",    "engine",    "clock_mhz"});

/// These are reserved only as they are spelled.
constexpr std::array<std::string_view, 3> reserved_exactly{"sparsity", "epilogue", "weight_dtype"};

bool has(const auto& names, std::string_view name) { return find_named(names, name) != names.end(); }
bool frees_unreserved_names(Kernel kernel) { return std::ranges::count(lenient_kernels, kernel) > 0; }

std::string as_column_name(std::string_view heading) {
  std::string name = lower_case(trim(heading));
  std::ranges::replace_if(name, [](char letter) { return letter == ' ' || letter == '-'; }, '_');
  return name;
}

/// Every option, with `hw` and `mig`, under its bare name.
const std::map<std::string, std::string_view, std::less<>>& bare_options() {
  static const auto table = [] {
    std::map<std::string, std::string_view, std::less<>> names{{"hw", "hw"}, {"mig", "mig"}};
    for (const Option& option : options()) names.emplace(bare_name(option.name), option.name);
    return names;
  }();
  return table;
}

void add_called(Names& found, std::string_view word) {
  static const auto table = [] {
    std::multimap<std::string_view, std::string_view> names(bare_options().begin(), bare_options().end());
    for (const auto& [option, others] : other_names) {
      if (!option_of_heading(option)) continue;
      for (const std::string_view other : split(others, ' ')) names.emplace(other, option);
    }
    return names;
  }();
  for (auto [each, end] = table.equal_range(word); each != end; ++each) {
    if (!has(found, each->second)) found.push_back(each->second);
  }
}

std::optional<std::string_view> option_of_synonym(std::string_view heading) {
  const std::string word = bare_name(heading);
  const auto* found =
      std::ranges::find_if(synonyms, [&](const auto& entry) { return has(split(entry.second, ' '), word); });
  return found == synonyms.end() ? std::nullopt : std::optional(found->first);
}

}  // namespace

bool Column::is_foreign_to(Kernel kernel) const {
  return kind == Kind::option && frees_unreserved_names(kernel) && !has(reserved, name) &&
         !has(reserved_exactly, name) && !is_option_of(name, kernel);
}

std::optional<std::string_view> option_of_heading(std::string_view heading) {
  if (starts_with_digit(heading)) return std::nullopt;
  const auto found = bare_options().find(bare_name(trim(heading)));
  return found == bare_options().end() ? std::nullopt : std::optional(found->second);
}

Names resembled_options(std::string_view heading) {
  std::string word = bare_name(trim(heading.substr(0, heading.find_first_of("(["))));  // as in `Num Heads (query)`
  std::erase(word, '#');
  Names found;
  if (has(ordinary, word)) return found;
  add_called(found, word);
  for (const std::string_view extra : filler) {
    if (const std::size_t at = word.find(extra); at != std::string::npos) word.erase(at, extra.size());
  }
  if (has(ordinary, word)) return found;
  add_called(found, word);
  for (const std::string_view prefix : {"n", "is", "use"}) {
    if (word.starts_with(prefix) && word.size() >= prefix.size() + 3) add_called(found, word.substr(prefix.size()));
  }
  const bool has_usual_name = std::ranges::any_of(found, [](std::string_view name) { return has(reserved, name); });
  for (const auto& [bare, name] : bare_options()) {
    const int slips = name.size() >= 8 ? 2 : name.size() >= 3 ? 1 : 0;
    if (has_usual_name || std::abs(std::ssize(word) - std::ssize(bare)) > slips || has(found, name)) continue;
    if (name_distance(word, bare) <= slips) found.push_back(name);
  }
  return found;
}

Column read_heading(std::string_view typed) {
  std::string heading = with_plain_spaces(typed);
  std::ranges::replace(heading, '\n', ' ');
  Column column{.name = as_column_name(heading), .heading = std::string(trim(typed))};
  if (column.name.empty()) return column;
  static const std::vector<std::string> results = result_columns({});
  const auto exact = option_of_heading(heading);
  if (const auto known = exact ? exact : option_of_synonym(heading)) {
    const Option* option = find_option(*known);
    column.kind = Column::Kind::option;
    column.name = *known;
    column.type = option == nullptr ? OptionType::word : option->access.type;
    if (!has(reserved, *known)) column.resembles = resembled_options(heading);
  } else if (column.name == "label") {
    column.kind = Column::Kind::label;
  } else if (column.name == "count") {  // of a network's kernels
    column.kind = Column::Kind::label;
    column.name = column.heading;
  } else if (column.name.starts_with("measured_") || column.name.starts_with("seen_")) {
    column.kind = Column::Kind::observed;
    column.type = OptionType::number;
  } else if (has(results, column.name)) {
    column.kind = Column::Kind::result;
  } else {
    column.kind = Column::Kind::other;
    column.name = column.heading;
    column.resembles = resembled_options(heading);
  }
  return column;
}

std::optional<std::string_view> check_not_mistyped(const Column& column, std::optional<Kernel> kernel) {
  const auto is_reserved = [](std::string_view name) { return has(reserved, name); };
  Names meant = column.resembles;
  if (kernel) std::erase_if(meant, [&](std::string_view name) { return !is_option_of(name, *kernel); });
  const bool always_refused = column.kind == Column::Kind::other && std::ranges::any_of(column.resembles, is_reserved);
  if (!always_refused) {
    if (!kernel || meant.empty()) return std::nullopt;
    if (frees_unreserved_names(*kernel) && std::ranges::none_of(meant, is_reserved)) return meant.front();
  }
  throw InputError(fmt::format("column {} looks like the option '{}'; rename it to that, or to {} to pass it through",
                               quote(column.heading), fmt::join(meant.empty() ? column.resembles : meant, "' or '"),
                               quote("seen_" + as_column_name(column.heading))));
}

}  // namespace tilecast
