#pragma once

#include <filesystem>
#include <string_view>

namespace tilecast {

/// What a file holds. The kinds that Tilecast writes are told exactly, by how every release has begun them. The others
/// are a guess, which only chooses the words of a message.
enum class FileKind {
  none,  ///< nothing that could be lost: no file, an empty one, a device or a pipe
  picture,
  page,
  timeline,
  calibrated_spec,  ///< with no key of the user's own
  raw_measurements,
  plan,  ///< laid out as Tilecast writes one
  profiler_trace,
  own_plan,
  spec,
  config,
  table,
  database,
  other,
};

FileKind kind_of_file(const std::filesystem::path& path);

/// As in "the file is ...".
std::string_view description(FileKind kind);

}  // namespace tilecast
