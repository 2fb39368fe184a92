#pragma once

#include <functional>
#include <iosfwd>
#include <nlohmann/json_fwd.hpp>

namespace tilecast {

/// Answers one JSON request a line until the input ends. Whatever `answer` throws becomes an error reply. After an
/// error, `can_go_on` says whether later requests can still be served. Returns the exit status: 0, or 1 if not.
int serve(std::istream& requests, std::ostream& replies,
          const std::function<nlohmann::json(const nlohmann::json&)>& answer, const std::function<bool()>& can_go_on);

}  // namespace tilecast
