#pragma once

#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tilecast {

/// The warnings about a table, whose number does not grow with its rows.
class TableWarnings {
 public:
  void add(const std::string& warning) { add_first(warning, warning); }

  /// For a warning that names a row: later ones of its kind are left out.
  void add_first(std::string_view kind, std::string warning) {
    if (kinds_.emplace(kind).second) fresh_.push_back(std::move(warning));
  }

  /// Those since the last call.
  std::vector<std::string> take() { return std::exchange(fresh_, {}); }

 private:
  std::set<std::string> kinds_;
  std::vector<std::string> fresh_;
};

}  // namespace tilecast
