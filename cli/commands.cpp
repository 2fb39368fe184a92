#include "cli/command.hpp"

namespace tilecast {

Command predict_command();
Command hw_command();

std::vector<Command> commands() {
  return {
      predict_command(),
      hw_command(),
  };
}

}  // namespace tilecast
