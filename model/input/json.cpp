#include "model/input/json.hpp"

#include <fmt/format.h>

#include <set>
#include <string>
#include <vector>

#include "model/errors.hpp"
#include "model/input/text.hpp"

namespace tilecast {
namespace {

using Json = nlohmann::json;

/// A pass of its own, because the library's parser with a callback takes quadratic time over a list of objects.
class Checker final : public Json::json_sax_t {
 public:
  explicit Checker(int max_nesting) : max_nesting_(max_nesting) {}

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_object(std::size_t /*size*/) override { return open(); }
  bool start_array(std::size_t /*size*/) override { return open(); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(string_t& name) override {
    if (!open_keys_.back().insert(name).second) throw InputError(quote(name) + " is given twice; keep one");
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& token, const Json::exception& error) override {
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
  bool open() {
    if (std::ssize(open_keys_) == max_nesting_)
      throw InputError(fmt::format("it nests more than {} deep", max_nesting_));
    open_keys_.emplace_back();
    return true;
  }
  bool close() {
    open_keys_.pop_back();
    return true;
  }

  int max_nesting_;
  std::vector<std::set<std::string>> open_keys_;
};

}  // namespace

void check_json(std::string_view text, int max_nesting) {
  Checker checker(max_nesting);
  Json::sax_parse(text, &checker, Json::input_format_t::json, /*strict=*/true, /*ignore_comments=*/true);
}

}  // namespace tilecast
