#include "base/errors.hpp"
#include "model/plan/json.hpp"
#include "tests/fuzz/targets.hpp"

namespace tilecast::fuzz {

bool plan(std::string_view bytes) {
  Plan taken;
  try {
    taken = read_plan(file_of(bytes));
  } catch (const InputError&) {
    return false;
  }
  const std::string written = plan_json(taken);
  require(plan_json(parse_plan(written)) == written, "a written plan reads back the same");
  require_time(taken);
  return true;
}

}  // namespace tilecast::fuzz
