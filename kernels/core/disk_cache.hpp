#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace tilecast {

/// Values kept between runs, one file each. Any number of threads and processes may share a folder. A damaged entry
/// is a miss, and a folder that cannot be written only costs time.
class DiskCache {
 public:
  /// An empty path keeps nothing.
  explicit DiskCache(std::filesystem::path folder) : folder_(std::move(folder)) {}

  std::optional<std::string> find(std::string_view key) const;
  void store(std::string_view key, std::string_view value) const;

 private:
  std::filesystem::path folder_;
};

/// `$TILECAST_KERNEL_CACHE`, else `tilecast/kernels` in the user's cache folder, else an empty path.
std::filesystem::path kernel_cache_folder();

}  // namespace tilecast
