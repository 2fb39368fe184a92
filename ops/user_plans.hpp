#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ops/options/records.hpp"

// What other code needs of the operator whose problem is a user's own plan. ops/plan/ has the rest.
namespace tilecast {

struct Plan;

inline constexpr Kernel plan_kernel{"plan"};

struct UserPlan {
  std::shared_ptr<const Plan> plan;
  std::shared_ptr<const std::string> json;
  std::string id;
};

/// The plan of a problem that has been opened, or null.
const UserPlan* user_plan(const Problem& problem);

/// The plans that a command's cases name. An option holds only the name, and each file is read once.
class UserPlans {
 public:
  /// The value of `--plan` as a list of names. Plans that it holds as JSON are kept, and given names.
  std::string named(const std::string& value);

  /// Throws an InputError for a file that is no good plan.
  const UserPlan& find(const std::string& name);

  /// Gives a problem the plan that it names, if it is of that kernel. `given` gains what the plan decides, and an
  /// InputError is thrown if it says otherwise.
  void open(Problem& problem, std::vector<Cell>& given);

 private:
  std::map<std::string, UserPlan> plans_;
};

}  // namespace tilecast
