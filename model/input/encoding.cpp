#include "model/input/encoding.hpp"

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <system_error>
#include <utility>

namespace tilecast {
namespace {

class Converter {
 public:
  Converter(const char* from, const char* to) : handle_(iconv_open(to, from)) {
    if (reinterpret_cast<std::intptr_t>(handle_) == -1)
      throw std::system_error(errno, std::generic_category(), std::string("the C library cannot convert ") + from);
  }
  Converter(const Converter&) = delete;
  Converter& operator=(const Converter&) = delete;
  ~Converter() { iconv_close(handle_); }

  std::optional<std::string> operator()(std::string& text) {
    constexpr std::size_t most_growth = 3;  // a euro sign takes one byte in Windows-1252, and three in UTF-8
    std::string converted(most_growth * text.size(), '\0');
    char* in = text.data();
    char* out = converted.data();
    std::size_t unread = text.size();
    std::size_t room = converted.size();
    iconv(handle_, &in, &unread, &out, &room);
    converted.resize(converted.size() - room);
    return unread == 0 ? std::optional(std::move(converted)) : std::nullopt;
  }

 private:
  iconv_t handle_;
};

}  // namespace

std::string utf8_of_bytes(std::string text) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return text;
  thread_local Converter check("UTF-8", "UTF-16BE");  // UTF-16 holds nothing past the last code point
  if (check(text)) return text;
  thread_local Converter windows("CP1252", "UTF-8");
  if (auto converted = windows(text)) return std::move(*converted);
  thread_local Converter latin("ISO-8859-1", "UTF-8");  // has the five codes that Windows-1252 leaves out
  return latin(text).value();
}

std::optional<std::string> utf8_of_utf16(std::string text) {
  thread_local Converter convert("UTF-16BE", "UTF-8");
  return convert(text);
}

}  // namespace tilecast
