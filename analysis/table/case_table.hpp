#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "analysis/table/columns.hpp"
#include "model/input/text_file.hpp"
#include "model/options/records.hpp"

namespace tilecast {

struct TableRow {
  std::string where;        ///< the file and the line
  std::vector<Cell> cells;  ///< the options, `hw` among them, that the row fills in
  Record extras;            ///< the columns that pass through
  std::string error;        ///< why the row cannot be read, if it cannot
};

/// A CSV table of cases (docs/cli.md), read a row at a time.
class CaseTable {
 public:
  /// Reads as far as the header. Throws an InputError if the file or its header is unusable.
  explicit CaseTable(const std::string& path);

  std::optional<TableRow> next();

  const std::vector<Column>& columns() const { return columns_; }
  const std::string& name() const { return file_.name(); }

  /// The warnings since the last call.
  std::vector<std::string> take_warnings();

 private:
  struct Line {
    std::size_t number = 0;
    std::string text;
  };

  void find_header();
  void read_header();
  void find_decimal_mark();
  std::optional<Line> next_line();
  std::vector<std::string> cells_from(Line line);
  void fill(TableRow& row, const std::vector<std::string>& cells);
  std::string number_in(const Column& column, const std::string& cell, const std::string& where);

  TextFile file_;
  std::deque<Line> ahead_;  ///< read early, to find the header and the decimal mark
  char separator_ = ',';
  std::optional<char> decimal_mark_;
  std::vector<std::string> headings_;
  std::vector<Column> columns_;
  std::vector<std::string> warnings_;
  bool warned_of_groups_ = false;
  bool broken_ = false;  ///< a fault left no way to tell where the next row starts
};

}  // namespace tilecast
