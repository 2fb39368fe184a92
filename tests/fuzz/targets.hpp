#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

// Each target gives any bytes to one reader, and returns whether the reader took them. A refusal must be an InputError,
// and what is taken must obey the reader's laws; anything else escapes as an exception.
namespace tilecast::fuzz {

bool spec(std::string_view bytes);
bool table(std::string_view bytes);
bool config(std::string_view bytes);
bool plan(std::string_view bytes);
bool range(std::string_view bytes);

inline void require(bool holds, std::string_view law) {
  if (!holds) throw std::logic_error("broken: " + std::string(law));
}

/// The path of a scratch file that holds these bytes until the next call.
std::string file_of(std::string_view bytes);

}  // namespace tilecast::fuzz
