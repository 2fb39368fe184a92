#include "store/record_json.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace tilecast {
namespace {

using Json = nlohmann::ordered_json;

constexpr int max_depth = 4;

Json to_json(const Value& value) {
  if (const auto* count = std::get_if<Count>(&value)) return *count;
  if (const auto* number = std::get_if<double>(&value)) return *number;
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  Json object;
  if (const auto* parts = std::get_if<Parts>(&value)) {
    for (const auto& [name, part] : *parts) object[name] = part;
  }
  return object;
}

std::string one_line(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

void add_members(Record& record, const std::string& prefix, const Json& object) {
  for (const auto& [key, member] : object.items()) {
    const std::string name = prefix + key;
    if (member.is_boolean()) {
      record.set(name, Count{member.get<bool>()});
    } else if (member.is_number_integer()) {
      record.set(name, member.get<Count>());
    } else if (member.is_number()) {
      record.set(name, member.get<double>());
    } else if (member.is_string()) {
      record.set(name, member.get<std::string>());
    } else if (member.is_array()) {
      record.set(name, one_line(member));
    } else if (member.is_object() && !std::ranges::all_of(member, &Json::is_number)) {
      add_members(record, name + ".", member);
    } else if (member.is_object()) {
      Parts parts;
      for (const auto& [part, number] : member.items()) parts.emplace_back(part, number.get<double>());
      record.set(name, std::move(parts));
    }
  }
}

}  // namespace

std::string to_json_object(const Record& record) {
  Json object = Json::object();
  for (const auto& [name, value] : record.fields()) {
    if (Json member = to_json(value); !member.is_null()) object[name] = std::move(member);
  }
  return one_line(object);
}

std::string to_canonical_json(const Record& options) {
  std::vector<Field> fields = options.fields();
  std::ranges::sort(fields, {}, &Field::name);
  Record sorted;
  for (Field& field : fields) {
    if (field.value != Value{"none"}) sorted.set(field.name, std::move(field.value));
  }
  return to_json_object(sorted);
}

std::string to_json_value(const Value& value) { return one_line(to_json(value)); }

Record from_json_object(std::string_view text) {
  const auto shallow = [](int depth, Json::parse_event_t /*event*/, Json& /*parsed*/) { return depth <= max_depth; };
  const Json object = Json::parse(text, shallow, false);
  if (!object.is_object()) throw std::invalid_argument("not a JSON object");
  Record record;
  add_members(record, "", object);
  return record;
}

}  // namespace tilecast
