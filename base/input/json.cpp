#include "base/input/json.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <deque>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "base/errors.hpp"
#include "base/input/text.hpp"

namespace tilecast {
namespace {

/// `Infinity`, `-Infinity` or `NaN`.
struct Special {
  std::size_t index;  ///< among the numbers of the text
  std::string_view word;

  double value() const {
    using Limits = std::numeric_limits<double>;
    return word == "NaN" ? Limits::quiet_NaN() : word == "Infinity" ? Limits::infinity() : -Limits::infinity();
  }
};

/// The length of the string, comment, word or single character that the text starts with.
std::size_t token_length(std::string_view text) {
  if (text.starts_with("//")) return std::min(text.find('\n'), text.size());
  if (text.starts_with("/*")) return std::min(text.find("*/", 2), text.size() - 2) + 2;
  std::size_t end = 1;
  if (text.front() == '"') {
    while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
    return std::min(end + 1, text.size());
  }
  const auto in_word = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '+' || letter == '.';
  };
  return std::max<std::size_t>(std::ranges::find_if_not(text, in_word) - text.begin(), 1);
}

/// The library's parser takes no such words. So each becomes a zero of its length, which keeps the columns in messages.
std::string with_zeros(std::string_view text, std::deque<Special>& specials) {
  std::string plain(text);
  std::size_t numbers = 0;
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view token = text.substr(at, token_length(text.substr(at)));
    if (token == "NaN" || token == "Infinity" || token == "-Infinity") {
      specials.push_back({numbers, token});
      plain.replace(at, token.size(), token.size(), ' ')[at] = '0';
    }
    if (plain[at] == '-' || (plain[at] >= '0' && plain[at] <= '9')) ++numbers;
    at += token.size();
  }
  return plain;
}

/// Builds the document from the parser's events. The library's own builder cannot refuse a repeated key but through a
/// callback, with which it takes quadratic time over a list of objects.
template <typename Json>
class Builder final : public Json::json_sax_t {
 public:
  Builder(Json& root, int max_nesting, std::deque<Special> specials, NonFinite non_finite)
      : root_(root), max_nesting_(max_nesting), specials_(std::move(specials)), non_finite_(non_finite) {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(std::int64_t value) override { return add_number(value); }
  bool number_unsigned(std::uint64_t value) override { return add_number(value); }
  bool number_float(double value, const std::string& /*text*/) override { return add_number(value); }
  bool string(std::string& value) override { return add(std::move(value)); }
  bool binary(typename Json::binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(Json::object()); }
  bool start_array(std::size_t /*size*/) override { return open(Json::array()); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(std::string& name) override {
    if (open_.back()->contains(name)) throw InputError(quote(name) + " is given twice; keep one");
    key_ = std::move(name);
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& token, const typename Json::exception& error) override {
    const std::string_view cause = error.what();  // begins with the library's own code in brackets
    const auto says = [&](std::string_view words) { return cause.find(words) != std::string_view::npos; };
    const bool after_comma =
        says("unexpected '}'; expected string") || says("unexpected ']'; expected '[', '{', or a literal");
    const char* remedy = after_comma            ? "; there must be no comma after the last item"
                         : token.ends_with('#') ? "; a comment starts with //"
                                                : "";
    throw InputError(fmt::format("not valid JSON: {}{}", cause.substr(cause.find("] ") + 2, 200), remedy));
  }

 private:
  Json& next_place() {
    if (open_.empty()) return root_;
    if (open_.back()->is_array()) return open_.back()->emplace_back();
    auto& members = open_.back()->template get_ref<typename Json::object_t&>();
    make_room(members);
    return members[key_];
  }
  /// An ordered object is a vector with constant keys. Left to grow by itself, it would copy all that its members hold.
  static void make_room(typename Json::object_t& members) {
    if constexpr (requires { members.capacity(); }) {
      if (members.size() < members.capacity()) return;
      typename Json::object_t larger;
      larger.reserve(2 * members.size() + 12);
      for (auto& [key, value] : members) larger.emplace_back(key, std::move(value));
      members.swap(larger);
    }
  }
  bool add(Json value) {
    next_place() = std::move(value);
    return true;
  }
  bool add_number(Json value) {
    const std::size_t index = numbers_++;
    if (specials_.empty() || specials_.front().index != index) return add(std::move(value));
    const Special special = specials_.front();
    specials_.pop_front();
    if (non_finite_ == NonFinite::allowed) return add(special.value());
    throw InputError(fmt::format("{} is {}, and must be a finite number", quote(key_), special.word));
  }
  bool open(Json container) {
    if (std::ssize(open_) == max_nesting_) throw InputError(fmt::format("it nests more than {} deep", max_nesting_));
    Json& place = next_place();
    place = std::move(container);
    open_.push_back(&place);
    return true;
  }
  bool close() {
    open_.pop_back();
    return true;
  }

  Json& root_;
  int max_nesting_;
  std::deque<Special> specials_;
  NonFinite non_finite_;
  std::vector<Json*> open_;
  std::string key_;
  std::size_t numbers_ = 0;
};

}  // namespace

template <typename Json>
Json parse_json(std::string_view text, int max_nesting, NonFinite non_finite) {
  std::deque<Special> specials;
  const bool may_have_specials =
      text.find("NaN") != std::string_view::npos || text.find("Infinity") != std::string_view::npos;
  const std::string plain = may_have_specials ? with_zeros(text, specials) : std::string(text);
  Json root;
  Builder<Json> builder(root, max_nesting, std::move(specials), non_finite);
  Json::sax_parse(plain, &builder, Json::input_format_t::json, /*strict=*/true,
                  /*ignore_comments=*/true);
  return root;
}

template <typename Json>
std::string dump_json(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

template std::string dump_json(const nlohmann::json&, int);
template std::string dump_json(const nlohmann::ordered_json&, int);
template nlohmann::json parse_json(std::string_view, int, NonFinite);
template nlohmann::ordered_json parse_json(std::string_view, int, NonFinite);

}  // namespace tilecast
