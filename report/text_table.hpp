#pragma once

#include <functional>
#include <iosfwd>
#include <memory>
#include <span>
#include <string>

#include "report/writer.hpp"

namespace tilecast {

/// Aligned columns under their names: numbers to the right with their points in line, text to the left.
std::string text_table(std::span<const std::string> columns, std::span<const Record> records);

/// A writer that gathers a page of records at a time, since columns can only be aligned once their cells are known.
std::unique_ptr<RecordWriter> make_paged_writer(std::ostream& out,
                                                std::function<std::string(std::span<const Record>)> page_text);

}  // namespace tilecast
