#pragma once

#include <string>
#include <vector>

// Shell completion. The word before the cursor decides what is offered, which every shell can say in a few lines.
namespace tilecast {

struct Described {
  std::string word;
  std::string description;
};

/// What may follow one word of a command: an option, or the command's own name.
struct Followers {
  std::string after;
  std::vector<std::string> words;
  bool files = false;
  bool needed = true;  ///< an option cannot come first
};

struct CommandWords {
  Described command;
  std::vector<Described> flags;
  std::vector<Followers> followers;
};

/// From the tables of commands, options, GPUs and implementations.
std::vector<CommandWords> completion_words();

}  // namespace tilecast
