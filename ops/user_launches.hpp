#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ops/options/records.hpp"

// What other code needs of the operator whose problem is a launch of a user's Triton kernel. ops/launch/ has the rest.
namespace tilecast {
namespace triton {
class LaunchFile;
}  // namespace triton

inline constexpr Kernel launch_kernel{"launch"};

/// The launch files that a command's cases name. Each is read once.
class UserLaunches {
 public:
  /// These throw an InputError for a file that holds no launches.
  Count count_in(const std::string& path);
  std::vector<std::string> extra_columns(const std::string& path);

  /// The file and the line of the launch that a problem names, and its members that pass through.
  struct Origin {
    std::string where;
    Record extras;
  };
  std::optional<Origin> origin_of(const Problem& problem);

  /// Gives a problem the launch that it names, if it is of that kernel. `given` gains what the launch decides, and an
  /// InputError is thrown if it says otherwise.
  void open(Problem& problem, std::vector<Cell>& given);

 private:
  triton::LaunchFile& file(const std::string& path);

  std::map<std::string, std::shared_ptr<triton::LaunchFile>> files_;
};

/// The warps and the stages that an opened launch states.
Schedule own_schedule(const Problem& launch);

}  // namespace tilecast
