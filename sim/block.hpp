#pragma once

#include <array>
#include <limits>
#include <vector>

#include "model/engine/reuse.hpp"
#include "model/plan/plan.hpp"

namespace tilecast {

inline constexpr Cycles never = std::numeric_limits<Cycles>::infinity();

/// A launch's roles laid out for execution, with each copy of a role on its own.
struct Program {
  /// Positions in `actions`.
  struct Thread {
    int begin = 0;
    int loop_begin = 0;
    int loop_end = 0;
    int end = 0;

    bool loops() const { return loop_begin < loop_end; }
  };

  explicit Program(const Launch& launch);

  std::vector<const Action*> actions;  ///< in the order of a costed launch's costs
  std::vector<Thread> threads;
  int pacer = 0;  ///< the last thread that loops; its steps are the block's
  std::array<int, max_buffers> stages{};
  std::array<int, max_buffers> readers{};
  bool persistent = false;
};

/// A tile as the dispatcher hands it out.
struct Ticket {
  Count tile = 0;
  Count steps = 0;
  Wave wave = Wave::first;
};

/// One of an SM's places for a block: the roles of the block in it, and the buffers that join them. It knows when each
/// role can go on. How long an action takes is for the SM to say.
class Block {
 public:
  struct Finished {
    Ticket ticket;
    Cycles start = 0;  ///< when the tile before it ended
    Cycles end = 0;
  };

  explicit Block(const Program& program);

  /// When the next thing happens: an action starts, or the block asks for a tile.
  Cycles next_time() const { return next_time_; }
  int next_thread() const { return next_thread_; }
  bool wants_tile() const { return next_time_ != never && cursors_[next_thread_].tile == tickets_.size(); }
  int next_action() const { return cursors_[next_thread_].action; }
  Wave next_wave() const { return tickets_[cursors_[next_thread_].tile].ticket.wave; }
  /// Whether the next action fills a slot of a running pipeline, rather than of one that is starting up.
  bool next_refills() const;
  bool at_work() const { return finished_ < tickets_.size(); }
  bool retired() const { return closed_ && !at_work(); }

  void give(const Ticket& ticket);
  void close();

  struct Progress {
    bool stepped = false;        ///< the pacer ended a step
    bool finished_tile = false;  ///< see `last_finished`
  };

  /// Runs the next action. Its role goes on at `role_free`, and its buffers change hands at `done`.
  Progress run(Cycles role_free, Cycles done);
  const Finished& last_finished() const { return last_finished_; }

  /// The steps that all looping roles still have before their last, or -1 unless they are in the loop of one tile.
  Count skippable_steps() const;
  Count step() const { return cursors_[program_->pacer].step; }
  void skip(Count steps, Cycles cycles);

 private:
  struct Cursor {
    std::size_t tile = 0;
    int action = 0;
    Count step = 0;
    Cycles free_at = 0;
    std::array<int, max_buffers> slot{};  ///< the next that it fills or takes
    std::array<bool, max_buffers> odd_lap{};
  };

  /// Every action's end is known when it starts, so a slot changes hands at once, with the time from which that holds.
  struct Slot {
    Cycles filled_at = 0;
    Cycles freed_at = 0;
    int readers_left = 0;
    bool odd_lap = true;  ///< of its last filling
  };

  struct Running {
    Ticket ticket;
    int threads_left = 0;
    Cycles end = 0;
  };

  Slot& slot(const Cursor& cursor, int buffer) { return slots_[first_slot_[buffer] + cursor.slot[buffer]]; }
  void turn(Cursor& cursor, int buffer) const;
  void enter_tile(int thread);
  bool leave_tile(int thread);
  Cycles start_time(int thread);
  void find_next();

  const Program* program_;
  std::vector<Cursor> cursors_;
  std::vector<Slot> slots_;
  std::array<int, max_buffers> first_slot_{};
  std::vector<Running> tickets_;
  std::size_t finished_ = 0;
  Finished last_finished_;
  bool closed_ = false;
  Cycles next_time_ = 0;
  int next_thread_ = 0;
};

}  // namespace tilecast
