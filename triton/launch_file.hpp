#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "base/record.hpp"
#include "triton/launch.hpp"

namespace tilecast::triton {

inline constexpr std::size_t most_launch_file_bytes = std::size_t{256} << 20;
inline constexpr std::size_t most_launch_bytes = std::size_t{16} << 20;  ///< of one launch, and of a file of values

struct IdentifiedLaunch {
  KernelLaunch launch;
  std::string id;  ///< twelve letters that change with its IR, its grid and its arguments
};

/// One JSON object, one on each line, or a list of them. The files that a launch names are read when it is asked for.
class LaunchFile {
 public:
  /// Throws an InputError if it cannot be read, or holds anything but objects.
  explicit LaunchFile(const std::string& path);

  std::size_t size() const { return entries_.size(); }
  const std::string& name() const { return name_; }
  std::size_t line_of(std::size_t index) const { return entries_[index].line; }
  const std::string& text_of(std::size_t index) const { return entries_[index].text; }

  /// The members that pass through, with the names that any launch has.
  Record extras(std::size_t index) const;
  const std::vector<std::string>& extra_names() const { return extra_names_; }

  /// Throws an InputError if it is malformed.
  IdentifiedLaunch launch(std::size_t index);

  /// The next launch reads its files again.
  void forget();

  /// The IR and the values that it has read lately.
  struct Recent;

 private:
  struct Entry {
    std::size_t line = 0;
    std::string text;
  };

  std::string name_;
  std::vector<Entry> entries_;
  std::vector<std::string> extra_names_;
  std::shared_ptr<Recent> recent_;
};

}  // namespace tilecast::triton
