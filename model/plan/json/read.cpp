#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/input/json.hpp"
#include "base/input/text.hpp"
#include "base/input/text_file.hpp"
#include "base/suggest.hpp"
#include "model/plan/field_path.hpp"
#include "model/plan/json.hpp"
#include "model/plan/json/expression.hpp"
#include "model/plan/json/members.hpp"
#include "model/plan/limits.hpp"
#include "model/plan/verify.hpp"

namespace tilecast {
namespace {

using Json = nlohmann::json;

constexpr int deepest_nesting = 24;

/// More than any plan within the limits has. It stops a long list of `{}` before each becomes a struct.
constexpr Count most_objects = 1 << 14;

[[noreturn]] void refuse_type(const FieldPath& path, const Json& given, std::string_view wanted) {
  const std::string shown = given.is_string()   ? "the text " + quote(given.get_ref<const std::string&>())
                            : given.is_array()  ? "a list"
                            : given.is_object() ? "an object"
                                                : dump_json(given);
  path.refuse(fmt::format("it takes {}, and not {}", wanted, shown));
}

class PlanReader {
 public:
  Plan read_whole(Json document) {
    const FieldPath root;
    if (!document.is_object()) refuse_type(root, document, R"(an object with "format" and "launches")");
    if (!document.contains("format"))
      root.refuse(fmt::format(R"(it has no format; a plan has "format": {})", plan_format));
    int format = 0;
    read(root / "format", document["format"], format);
    if (format != plan_format) {
      (root / "format")
          .refuse(fmt::format("this Tilecast reads format {}, and not {}{}", plan_format, format,
                              format > plan_format ? "; upgrade it" : ""));
    }
    document.erase("format");
    Plan plan;
    read(root, document, plan);
    verify(plan);
    return plan;
  }

 private:
  static void read(const FieldPath& path, const Json& json, bool& value) {
    if (!json.is_boolean()) refuse_type(path, json, "true or false");
    value = json.get<bool>();
  }

  static void read(const FieldPath& path, const Json& json, double& value) {
    if (!json.is_number()) refuse_type(path, json, "a number");
    value = json.get<double>();
  }

  static void read(const FieldPath& path, const Json& json, std::string& value) {
    if (!json.is_string()) refuse_type(path, json, "a name in quotes");
    value = json.get<std::string>();
  }

  /// `4096.0` and `1e6` count as whole.
  static Count whole(const FieldPath& path, const Json& json, Count most) {
    const double number = json.is_number() ? json.get<double>() : 0;
    if (!json.is_number() || number != std::floor(number)) refuse_type(path, json, "a whole number");
    if (std::abs(number) > most) path.refuse(fmt::format("{:g} is far out of range; give a smaller number", number));
    return json.get<Count>();
  }

  static void read(const FieldPath& path, const Json& json, Count& value) { value = whole(path, json, max_count); }

  static void read(const FieldPath& path, const Json& json, int& value) {
    value = static_cast<int>(whole(path, json, std::numeric_limits<int>::max()));
  }

  static std::ptrdiff_t choice(const FieldPath& path, const Json& json, std::span<const std::string_view> words) {
    std::string given;
    read(path, json, given);
    const auto found = std::ranges::find(words, bare_name(given), bare_name);
    if (found == words.end()) path.refuse(unknown_name_message("instruction", given, words));
    return found - words.begin();
  }

  static void read(const FieldPath& path, const Json& json, AccessInstruction& value) {
    value = static_cast<AccessInstruction>(choice(path, json, access_words));
  }

  static void read(const FieldPath& path, const Json& json, MatrixInstruction& value) {
    value = static_cast<MatrixInstruction>(choice(path, json, matrix_words));
  }

  template <typename Expression>
  static Expression expression(const FieldPath& path, const Json& json, Expression (*parse)(std::string_view)) {
    if (json.is_number()) return Expression{whole(path, json, max_count)};
    if (!json.is_string()) refuse_type(path, json, R"(a whole number, or a sum such as "128*x + 64*step")");
    try {
      return parse(json.get_ref<const std::string&>());
    } catch (const InputError& error) {
      path.refuse(error.what());
    }
  }

  static void read(const FieldPath& path, const Json& json, Affine& value) {
    value = expression(path, json, parse_affine);
  }

  static void read(const FieldPath& path, const Json& json, StepBound& value) {
    value = expression(path, json, parse_step_bound);
  }

  template <typename Item>
  void read(const FieldPath& path, const Json& json, std::optional<Item>& value) {
    read(path, json, value.emplace());
  }

  /// One item may stand without its brackets.
  template <typename Item>
  void read(const FieldPath& path, const Json& json, std::vector<Item>& items) {
    if (!json.is_array()) return read(path, json, items.emplace_back());
    if (std::ssize(json) > plan_limits::table_entries)
      path.refuse(fmt::format("its {} entries pass the limit of any list, which is {}", json.size(),
                              plan_limits::table_entries));
    for (std::size_t index = 0; index < json.size(); ++index) read(path[index], json[index], items.emplace_back());
  }

  /// A grid's later axes may be left out.
  void read(const FieldPath& path, const Json& json, decltype(Grid::tiles)& tiles) {
    std::vector<Count> given;
    read(path, json, given);
    if (given.empty() || given.size() > tiles.size())
      path.refuse(fmt::format("it has {} axes; give the tiles along x, and up to three more axes", given.size()));
    std::ranges::copy(given, tiles.begin());
  }

  void read(const FieldPath& path, const Json& json, decltype(MatrixWork::shape)& shape) {
    std::vector<int> given;
    read(path, json, given);
    if (given.size() != shape.size()) path.refuse("it takes m, n and k, as in [16, 8, 16]");
    std::ranges::copy(given, shape.begin());
  }

  void read(const FieldPath& path, const Json& json, Steps& steps) {
    json.is_object() ? read_members(path, json, steps) : read(path, json, steps.count);
  }

  void read(const FieldPath& path, const Json& json, Access& access) {
    AccessLists lists;
    read_members(path, json, lists);
    const std::size_t sides = lists.sizes.size();
    if (!lists.at.empty() && lists.at.size() != sides) {
      (path / "at")
          .refuse(fmt::format("it has {} entries, and 'box' has {}; give a position for each side", lists.at.size(),
                              sides));
    }
    lists.at.resize(sides);
    for (std::size_t side = 0; side < sides; ++side) lists.box.push_back({lists.sizes[side], lists.at[side]});
    for (const int side : lists.wraps) {
      if (side < 0 || side >= std::ssize(lists.box))
        (path / "wraps").refuse(fmt::format("the box has no side {}; its {} are numbered from 0", side, sides));
      lists.box[side].wraps = true;
    }
    access = std::move(static_cast<Access&>(lists));
  }

  template <typename Object>
  void read(const FieldPath& path, const Json& json, Object& object) {
    read_members(path, json, object);
  }

  /// A member that is null counts as left out.
  template <typename Object>
  void read_members(const FieldPath& path, const Json& json, Object& object) {
    if (!json.is_object()) refuse_type(path, json, "an object in braces");
    if (++objects_ > most_objects) {
      path.refuse(fmt::format("the plan is too large; it may have {} actions, and {} loads and stores",
                              plan_limits::actions, plan_limits::accesses));
    }
    std::vector<std::string_view> words;
    for_each_member<Object>([&](std::string_view word, auto, Presence) { words.push_back(word); });
    for (auto member = json.begin(); member != json.end(); ++member) {
      if (std::ranges::count(words, member.key()) == 0) path.refuse(unknown_name_message("field", member.key(), words));
    }
    for_each_member<Object>([&](std::string_view word, auto member, Presence presence) {
      if (const auto found = json.find(word); found != json.end() && !found->is_null()) {
        this->read(path / word, *found, object.*member);
      } else if (presence == Presence::required) {
        (path / word).refuse("it is missing; add it");
      }
    });
  }

  Count objects_ = 0;
};

Json plan_document(std::string_view text) {
  if (text.size() > plan_limits::file_bytes)
    throw InputError(fmt::format("its {} bytes pass the limit of {}", text.size(), plan_limits::file_bytes));
  return parse_json(text, deepest_nesting, NonFinite::refused);
}

}  // namespace

Plan parse_plan(std::string_view text) { return PlanReader().read_whole(plan_document(text)); }

std::vector<Plan> parse_plans(std::string_view texts) {
  std::vector<Plan> plans;
  for (Json& document : plan_document(fmt::format("[{}\n]", texts)))
    plans.push_back(PlanReader().read_whole(std::move(document)));
  return plans;
}

Plan read_plan(const std::string& path) {
  const std::string text = read_text_file(path, plan_limits::file_bytes);
  try {
    return parse_plan(text);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", path == "-" ? "standard input" : path, error.what()));
  }
}

}  // namespace tilecast
