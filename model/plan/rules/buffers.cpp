#include <fmt/core.h>

#include <numeric>
#include <optional>

#include "base/input/text.hpp"
#include "model/plan/block.hpp"
#include "model/plan/rules/rules.hpp"
#include "model/plan/words.hpp"

namespace tilecast::plan_rules {
namespace {

/// An action of a role itself, and where it stands.
struct Site {
  std::size_t role = 0;
  Phase phase = Phase::prologue;
  std::size_t index = 0;
  const Action* action = nullptr;
  bool freed = false;  ///< of one that takes a slot: a `frees` names it

  bool in_loop() const { return phase == Phase::loop; }
};

struct Users {
  std::optional<Site> filler;
  std::vector<Site> takers;
};

class BufferRules {
 public:
  BufferRules(const FieldPath& path, const Launch& launch)
      : path_(path), launch_(launch), users_(launch.buffers.size()) {}

  void check() {
    for (std::size_t role = 0; role < launch_.roles.size(); ++role) {
      for (const Phase phase : {Phase::prologue, Phase::loop, Phase::epilogue}) {
        const auto& actions = launch_.roles[role].*role_phases[static_cast<std::size_t>(phase)].member;
        for (std::size_t index = 0; index < actions.size(); ++index) note({role, phase, index, &actions[index]});
      }
    }
    for (std::size_t buffer = 0; buffer < users_.size(); ++buffer) check_users(buffer);
    check_loops_are_joined();
  }

 private:
  template <typename Use>
  decltype(auto) at(const Site& site, std::string_view member, const Use& use) const {
    return use(((path_ / "roles")[site.role] / role_phases[static_cast<std::size_t>(site.phase)].word)[site.index] /
               member);
  }

  [[noreturn]] void refuse(const Site& site, std::string_view member, const std::string& cause) const {
    FieldPath().refuse(text(site, member) + ": " + cause);
  }

  std::string text(const Site& site, std::string_view member) const {
    return at(site, member, [](const FieldPath& path) { return path.text(); });
  }

  Users& users_of(const Site& site, std::string_view member, const std::string& name) {
    return users_[at(site, member, [&](const FieldPath& path) {
      return &find_named(path, "buffer", name, launch_.buffers) - launch_.buffers.data();
    })];
  }

  void note(const Site& site) {
    const Action& action = *site.action;
    if (!action.takes.empty()) {
      std::vector<Site>& takers = users_of(site, "takes", action.takes).takers;
      if (!takers.empty() && takers.back().role == site.role) {
        refuse(site, "takes",
               fmt::format("the role has already taken {}; to keep the slot until here, use 'frees'",
                           quote(action.takes)));
      }
      takers.push_back(site);
    }
    if (!action.fills.empty()) {
      std::optional<Site>& filler = users_of(site, "fills", action.fills).filler;
      if (filler) {
        refuse(site, "fills",
               fmt::format("{} already fills {}; join the two actions, or add a buffer", text(*filler, "fills"),
                           quote(action.fills)));
      }
      if (launch_.roles[site.role].copies > 1 && action.loads.empty() && action.stores.empty())
        refuse(site, "fills", "a role with 'copies' fills a buffer only by loads or stores; make it one copy");
      filler = site;
    }
    for (const std::string& name : action.frees) note_freeing(site, name);
  }

  void note_freeing(const Site& site, const std::string& name) {
    std::vector<Site>& takers = users_of(site, "frees", name).takers;
    if (takers.empty() || takers.back().role != site.role)
      refuse(site, "frees", fmt::format("the role has not taken {} by now; add a 'takes' before this", quote(name)));
    Site& taker = takers.back();
    if (taker.freed) refuse(site, "frees", fmt::format("the role has already freed {}; free it once", quote(name)));
    if (taker.in_loop() != site.in_loop()) {
      refuse(site, "frees",
             fmt::format("the role takes {} {} the loop; free it there too", quote(name),
                         taker.in_loop() ? "in" : "outside"));
    }
    if (launch_.roles[site.role].ping_pong && taker.phase != site.phase)
      refuse(site, "frees",
             fmt::format("a ping-pong keeps no slot across its loop; free {} in the prologue", quote(name)));
    taker.freed = true;
  }

  void check_users(std::size_t buffer) const {
    const auto& [filler, takers] = users_[buffer];
    const auto name = [&] { return quote(launch_.buffers[buffer].name); };
    if (!filler)
      (path_ / "buffers")[buffer].refuse(fmt::format("no action fills {}; add a 'fills', or remove it", name()));
    if (!filler->action->stores.empty()) {
      if (takers.empty()) return;
      refuse(
          takers.front(), "takes",
          fmt::format("the slots of {} hold stores on their way out, and nobody takes them; leave this out", name()));
    }
    if (takers.empty())
      (path_ / "buffers")[buffer].refuse(fmt::format("no action takes {}; add a 'takes', or remove it", name()));
    for (const Site& taker : takers) {
      if (const char* cause = objection(*filler, taker))
        refuse(taker, "takes", fmt::format(fmt::runtime(cause), name()));
    }
  }

  static const char* objection(const Site& filler, const Site& taker) {
    if (filler.in_loop() && !taker.in_loop()) return "{} is filled at each step; take it in the loop";
    if (taker.in_loop() && !filler.in_loop())
      return "{} is filled once for each tile; take it in the prologue, and free it in the epilogue";
    if (filler.phase > taker.phase)
      return "a prologue cannot wait for {}, which an epilogue fills; take it in the epilogue";
    if (taker.role < filler.role) return "a later role fills {}; list that role before this one";
    if (taker.role == filler.role && filler.action->loads.empty())
      return "a role takes its own buffer only if loads fill it, and work fills {}; let another role take it";
    return nullptr;
  }

  /// Loops that nothing holds together drift apart, and so never reach the steady state that the simulator skips.
  void check_loops_are_joined() const {
    std::vector<std::size_t> group(launch_.roles.size());
    std::iota(group.begin(), group.end(), 0);
    for (const auto& [filler, takers] : users_) {
      for (const Site& taker : takers) {
        if (taker.in_loop())
          std::ranges::replace(group, std::size_t{group[taker.role]}, std::size_t{group[filler->role]});
      }
    }
    std::optional<std::size_t> first;
    for (std::size_t role = 0; role < group.size(); ++role) {
      if (launch_.roles[role].loop.empty()) continue;
      first = first.value_or(role);
      if (group[role] == group[*first]) continue;
      ((path_ / "roles")[role] / "loop")
          .refuse(
              fmt::format("no buffer joins it to the loop of roles[{}]; add one, or make the two one role", *first));
    }
  }

  const FieldPath& path_;
  const Launch& launch_;
  std::vector<Users> users_;  ///< of each buffer
};

}  // namespace

void check_buffers(const FieldPath& path, const Launch& launch) { BufferRules(path, launch).check(); }

}  // namespace tilecast::plan_rules
