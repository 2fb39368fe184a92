// The installed library's functions for plans.
#include "base/errors.hpp"
#include "base/input/controls.hpp"
#include "model/plan/json.hpp"
#include "model/plan/verify.hpp"
#include "tilecast/tilecast.hpp"

namespace tilecast {
namespace {

template <typename Call>
auto with_public_error(const Call& call) try {
  return call();
} catch (const InputError& error) {
  throw Error(Error::Kind::bad_input, without_controls(error.what()));
}

}  // namespace

std::string plan_to_json(const Plan& plan) {
  with_public_error([&] { verify(plan); });
  return plan_json(plan);
}

Plan plan_from_json(std::string_view text) {
  return with_public_error([&] { return parse_plan(text); });
}

Plan load_plan(const std::string& path) {
  return with_public_error([&] { return read_plan(path); });
}

}  // namespace tilecast
