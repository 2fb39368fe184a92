#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/short_id.hpp"
#include "model/plan/json.hpp"
#include "model/plan/json/expression.hpp"
#include "model/plan/json/layout.hpp"
#include "model/plan/json/members.hpp"

namespace tilecast {
namespace {

/// A class, so that its overloads can call one another in any order.
struct PlanWriter {
  static JsonNode node(bool value) { return {value ? "true" : "false"}; }
  static JsonNode node(int value) { return {std::to_string(value)}; }
  static JsonNode node(std::int64_t value) { return {std::to_string(value)}; }
  static JsonNode node(double value) { return {value == 0 ? "0" : fmt::format("{}", value)}; }
  static JsonNode node(const std::string& text) { return JsonNode::quoted(text); }
  static JsonNode node(AccessInstruction kind) {
    return JsonNode::quoted(access_words[static_cast<std::size_t>(kind)]);
  }
  static JsonNode node(MatrixInstruction kind) {
    return JsonNode::quoted(matrix_words[static_cast<std::size_t>(kind)]);
  }
  static JsonNode node(const StepBound& bound) { return JsonNode::quoted(expression_text(bound)); }

  static JsonNode node(const Affine& sum) {
    return sum.times == Affine().times ? node(sum.offset) : JsonNode::quoted(expression_text(sum));
  }

  template <typename Item>
  static JsonNode node(const std::optional<Item>& value) {
    return value ? node(*value) : JsonNode{"null"};
  }

  template <typename Item>
  static JsonNode node(const std::vector<Item>& items) {
    std::vector<JsonNode> parts;
    parts.reserve(items.size());
    for (const Item& item : items) parts.push_back(node(item));
    return JsonNode::list(std::move(parts));
  }

  static JsonNode node(const decltype(Grid::tiles)& tiles) {
    std::vector<std::int64_t> axes(tiles.begin(), tiles.end());
    while (axes.size() > 1 && axes.back() == 1) axes.pop_back();
    return node(axes);
  }

  static JsonNode node(const decltype(MatrixWork::shape)& shape) {
    return node(std::vector(shape.begin(), shape.end()));
  }

  static JsonNode node(const Steps& steps) {
    std::vector<JsonNode> members = members_of(steps);
    return members.size() == 1 ? node(steps.count) : JsonNode::object(std::move(members));
  }

  static JsonNode node(const Access& access) {
    AccessLists lists{access};
    for (const Side& side : access.box) {
      if (side.wraps) lists.wraps.push_back(static_cast<int>(lists.sizes.size()));
      lists.sizes.push_back(side.size);
      lists.at.push_back(side.at);
    }
    if (std::ranges::all_of(lists.at, [](const Affine& at) { return node(at).line == "0"; })) lists.at.clear();
    return node(lists);
  }

  template <typename Object>
  static JsonNode node(const Object& object) {
    return JsonNode::object(members_of(object));
  }

  template <typename Object>
  static std::vector<JsonNode> members_of(const Object& object) {
    std::vector<JsonNode> members;
    for_each_member<Object>([&](std::string_view word, auto member, Presence presence) {
      JsonNode value = node(object.*member);
      if (presence == Presence::required || value.line != node(Object().*member).line)
        members.push_back(std::move(value).named(word));
    });
    return members;
  }
};

JsonNode plan_node(const Plan& plan) {
  std::vector<JsonNode> members = PlanWriter::members_of(plan);
  members.insert(members.begin(), PlanWriter::node(plan_format).named("format"));
  return JsonNode::object(std::move(members));
}

}  // namespace

std::string plan_json(const Plan& plan) { return plan_node(plan).laid_out(); }

// The FNV-1a hash, which is the same on every platform. It is spelt in letters, which no spreadsheet takes for a
// number.
std::string plan_id(const Plan& plan) {
  ShortId id;
  id.add(plan_node(plan).line);
  return id.text();
}

}  // namespace tilecast
