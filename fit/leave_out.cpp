#include "fit/leave_out.hpp"

namespace tilecast {

// The gaps between the engines are found once, at the typical values, which no fit has had a part in.
std::vector<LeftOutErrors> leave_each_out(Fitter& fitter, int passes) {
  fitter.forget();
  fitter.aim();
  std::vector<LeftOutErrors> errors;
  for (const std::string& group : fitter.own_groups()) {
    fitter.forget();
    fitter.search(passes, 0, group);
    const FitErrors unseen = fitter.errors(group).front();
    errors.push_back({group, unseen.held_out_rows, unseen.held_out_error});
  }
  fitter.forget();
  fitter.search(passes);
  for (LeftOutErrors& each : errors) each.included = fitter.errors(each.implementation).front().held_out_error;
  return errors;
}

}  // namespace tilecast
