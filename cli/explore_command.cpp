#include <fmt/format.h>

#include <set>

#include "analysis/observations.hpp"
#include "api/stored/measured_search.hpp"
#include "cli/common_flags.hpp"
#include "cli/console.hpp"
#include "cli/console_messages.hpp"
#include "cli/database_flags.hpp"
#include "cli/explore_output.hpp"
#include "cli/picture_flags.hpp"

namespace tilecast {
namespace {

/// Prints the first few faults of the cases, and the first few different warnings.
class ExploreMessages final : public ConsoleMessages {
 public:
  void warn_of_case(const std::string&, const std::string& message) override {
    if (warned_.size() < most_messages && warned_.insert(message).second) warn(message);
  }
  void fail_case(const std::string& where, const std::string& message) override {
    if (++malformed_ <= most_messages) fail(placed(where, message));
  }
  void finish() {
    if (malformed_ > most_messages) fail(fmt::format("and {} more malformed cases", malformed_ - most_messages));
  }

 private:
  std::size_t malformed_ = 0;
  std::set<std::string> warned_;
};

/// Also stores, draws and counts each search.
class KeptSearches final : public ExploreOutput {
 public:
  KeptSearches(const ExploreRequest& request, ExploreRun& command, Saver& saver, Gallery* gallery)
      : ExploreOutput(request, command.cases(), command.variants() > 0),
        saver_(saver),
        gallery_(gallery),
        draws_every_pick_(command.has_one_case() && command.variants() == 0),
        progress_(command.cases().size() ? std::optional(*command.cases().size() * (1 + command.variants()))
                                         : std::nullopt) {
    if (gallery != nullptr && command.has_one_case()) gallery->prefer(draws_every_pick_ ? "tiles" : "breakdown");
  }

  void searched(const Explored& explored) override {
    for (std::size_t at = 0; at < explored.found.picks.size(); ++at) {
      const Pick& pick = explored.found.picks[at];
      Answer answer{explored.source, pick.prediction, explored.records[at]};
      answer.source.request.schedule = pick.schedule;
      drop_stale_observations(answer.source.request, answer.source.extras);
      saver_.add(answer);
    }
    if (gallery_ != nullptr) gallery_->add(explored, draws_every_pick_);
    progress_.advance();
  }

 private:
  Saver& saver_;
  Gallery* gallery_;
  bool draws_every_pick_;
  Progress progress_;
};

ExitStatus predict_picks(const ExploreRequest& request, const Arguments& arguments, Gallery* gallery) {
  ExploreMessages messages;
  ExploreRun command(request, messages);
  Saver saver("explore", arguments);
  KeptSearches output(request, command, saver, gallery);
  command.run(output);
  output.finish();
  saver.finish();
  messages.finish();
  return command.finish();
}

ExitStatus measure_and_print(const ExploreRequest& request, const Arguments& arguments, Gallery* gallery) {
  outlive_reader();
  ExploreMessages messages;
  MeasuredSearch command(request, arguments, messages);
  ExploreOutput output(request, command.cases(), false);
  for (const Explored& explored : command.results()) {
    output.picked(explored);
    if (gallery != nullptr) gallery->add(explored, true);
  }
  output.finish();
  messages.finish();
  return command.finish();
}

ExitStatus run_explore(const Arguments& arguments) {
  const ExploreRequest request = explore_request(arguments);
  Pictures pictures("explore", arguments);
  return pictures.finish((request.measure ? measure_and_print : predict_picks)(request, arguments, pictures.gallery()));
}

}  // namespace

Command explore_command() {
  return {
      .name = "explore",
      .summary = "Rank a kernel's schedules, and find what other hardware would buy",
      .usage =
          "[OPTIONS]\n\nA schedule option with one value is pinned, and one with a list or a range takes those "
          "values.\n"
          "Lists of other options give a search for each case.",
      .flags = with_picture_flags(explore_flags()),
      .examples = {"tilecast explore --kernel gemm --impl triton --m 512 --n 14336 --k 4096 --top 5 --format triton",
                   "tilecast explore --kernel flash_attn --impl triton --causal --pareto",
                   "tilecast explore --kernel gemm --impl triton --m 16:4096:x4 --stages 3,4",
                   "tilecast explore --kernel gemm --m 256 --set dram.bandwidth_gb_s=1.5x,2x",
                   "tilecast explore --kernel flash_attn --head-dim 64 --sensitivity"},
      .run = run_explore};
}

}  // namespace tilecast
