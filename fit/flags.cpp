#include "fit/flags.hpp"

#include <getopt.h>
#include <array>

#include "base/errors.hpp"
#include "base/input/number.hpp"

namespace tilecast {

FitFlags read_flags(int count, char** words) {
  const auto valued = [](const char* name) { return option{name, required_argument}; };
  const std::array known{valued("hw"),       valued("family"), valued("collectives"),
                         valued("public"),   valued("rounds"), valued("restarts"),
                         option{"evidence"}, option{"write"},  option{}};
  FitFlags flags;
  for (int index = 0, found = 0; (found = getopt_long(count, words, "", known.data(), &index)) != -1;) {
    if (found != 0) throw InputError("--help lists the options");  // getopt has named the cause
    const std::string_view name = known[index].name;
    if (name == "hw") flags.hw = optarg;
    if (name == "family") flags.families.emplace_back(optarg);
    if (name == "collectives") flags.collectives.emplace_back(optarg);
    if (name == "public") flags.public_folder = optarg;
    if (name == "rounds") flags.rounds = static_cast<int>(parse_count(optarg));
    if (name == "restarts") flags.restarts = static_cast<int>(parse_count(optarg));
    if (name == "evidence") flags.evidence = true;
    if (name == "write") flags.write = true;
  }
  flags.tables.assign(words + optind, words + count);
  return flags;
}

}  // namespace tilecast
