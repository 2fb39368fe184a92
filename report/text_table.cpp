#include "report/text_table.hpp"

#include <algorithm>
#include <ostream>
#include <utility>
#include <vector>

#include "report/readable.hpp"

namespace tilecast {
namespace {

constexpr std::size_t page_records = 1000;

bool is_number(const Value& value) {
  return std::holds_alternative<Count>(value) || std::holds_alternative<double>(value);
}

/// Pads numbers on the right until their decimal points are in line.
void align_points(std::span<std::string> cells) {
  const auto fraction = [](const std::string& cell) { return cell.size() - std::min(cell.find('.'), cell.size()); };
  std::size_t longest = 0;
  for (const std::string& cell : cells) longest = std::max(longest, fraction(cell));
  for (std::string& cell : cells) cell.append(longest - fraction(cell), ' ');
}

class PagedWriter final : public RecordWriter {
 public:
  PagedWriter(std::ostream& out, std::function<std::string(std::span<const Record>)> page_text)
      : out_(out), page_text_(std::move(page_text)) {}

  void write(const Record& record) override {
    page_.push_back(record);
    if (page_.size() == page_records) finish();
  }

  void finish() override {
    if (page_.empty()) return;
    out_ << (std::exchange(started_, true) ? "\n" : "") << page_text_(page_) << std::flush;
    page_.clear();
  }

 private:
  std::ostream& out_;
  std::function<std::string(std::span<const Record>)> page_text_;
  std::vector<Record> page_;
  bool started_ = false;
};

}  // namespace

std::string text_table(std::span<const std::string> columns, std::span<const Record> records) {
  std::vector<std::string> lines(records.size() + 1);
  for (const std::string& column : columns) {
    std::vector<std::string> cells{printable(column)};
    bool numbers = false;
    bool words = false;
    for (const Record& record : records) {
      cells.push_back(readable(record[column]));
      numbers = numbers || is_number(record[column]);
      words = words || (!is_number(record[column]) && !cells.back().empty());
    }
    if (numbers && !words) align_points(std::span(cells).subspan(1));
    const std::size_t width = text_width(std::ranges::max(cells, {}, text_width));
    for (std::size_t i = 0; i < lines.size(); ++i) {
      const std::size_t padding = width - text_width(cells[i]);
      lines[i].append(numbers ? padding : 0, ' ').append(cells[i]).append((numbers ? 0 : padding) + 2, ' ');
    }
  }
  std::string text;
  for (const std::string& line : lines) text.append(line, 0, line.find_last_not_of(' ') + 1).append(1, '\n');
  return text;
}

std::unique_ptr<RecordWriter> make_paged_writer(std::ostream& out,
                                                std::function<std::string(std::span<const Record>)> page_text) {
  return std::make_unique<PagedWriter>(out, std::move(page_text));
}

}  // namespace tilecast
