#pragma once

#include <string>
#include <unordered_set>
#include <vector>

#include "store/query.hpp"
#include "store/sql.hpp"

namespace tilecast {

/// A Filter as SQL conditions. Users' text reaches SQLite only as parameters.
class Selection {
 public:
  Selection(SQLite::Database& connection, const Filter& filter);
  Selection(const Selection&) = delete;
  Selection& operator=(const Selection&) = delete;

  /// A statement in which `{runs}` stands for the condition on the table `runs`, and `{cases}` for the whole filter as
  /// a condition on the table `cases`. It must not outlive this object.
  SQLite::Statement prepare(std::string_view sql) const;

  bool restricts_cases() const { return !on_cases_.empty(); }

 private:
  /// The JSON that an option's name and its wanted values have in a stored case.
  struct WantedOption {
    std::string key;
    std::unordered_set<std::string> values;
    bool may_be_absent = false;
  };

  std::string parameter(Value value);
  template <typename Item>
  std::string parameters(const std::vector<Item>& items);
  static void has_options(sqlite3_context* context, int count, sqlite3_value** objects);

  SQLite::Database& connection_;
  std::vector<Value> parameters_;
  std::vector<WantedOption> options_;
  std::string on_runs_;
  std::string on_cases_;
};

}  // namespace tilecast
