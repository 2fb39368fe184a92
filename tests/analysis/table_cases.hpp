#pragma once

#include <string>
#include <vector>

#include "analysis/case_source.hpp"
#include "tests/support/scratch.hpp"

namespace tilecast {

struct ReadTable {
  std::vector<SourcedCase> cases;
  std::vector<std::string> warnings;
};

inline ReadTable read_table(const std::string& text, const std::vector<Cell>& options = {}) {
  const Scratch scratch;
  CaseSource source({.options = options, .table = scratch.write("cases.csv", text)});
  ReadTable table;
  while (auto next = source.next()) table.cases.push_back(std::move(*next));
  table.warnings = source.take_warnings();
  return table;
}

inline std::vector<SourcedCase> read_cases(const std::string& text, const std::vector<Cell>& options = {}) {
  return read_table(text, options).cases;
}

}  // namespace tilecast
