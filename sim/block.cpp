#include "sim/block.hpp"

#include <algorithm>
#include <cassert>

namespace tilecast {

Program::Program(const Launch& launch) : stages(launch.stages), persistent(launch.persistent) {
  for (const Role& role : launch.roles) {
    const auto position = [&](Phase phase) {
      return static_cast<int>(std::ssize(actions) +
                              std::ranges::count_if(role.actions, [&](const Action& a) { return a.phase < phase; }));
    };
    const Thread thread{position(Phase::prologue), position(Phase::loop), position(Phase::epilogue),
                        static_cast<int>(actions.size() + role.actions.size())};
    assert(std::ranges::is_sorted(role.actions, {}, &Action::phase));
    for (const Action& action : role.actions) {
      assert(action.fills == no_buffer || (role.copies == 1 && stages[action.fills] > 0));
      if (action.takes != no_buffer) readers[action.takes] += role.copies;
      actions.push_back(&action);
    }
    threads.insert(threads.end(), role.copies, thread);
    if (thread.loops()) pacer = static_cast<int>(threads.size()) - 1;
  }
}

Block::Block(const Program& program) : program_(&program), cursors_(program.threads.size()) {
  int slots = 0;
  for (int buffer = 0; buffer < max_buffers; ++buffer) {
    first_slot_[buffer] = slots;
    slots += program.stages[buffer];
  }
  slots_.resize(slots);
}

void Block::give(const Ticket& ticket) {
  assert(ticket.steps > 0);
  const Cycles now = next_time_;
  tickets_.push_back({ticket, static_cast<int>(cursors_.size())});
  for (std::size_t thread = 0; thread < cursors_.size(); ++thread) {
    if (cursors_[thread].tile + 1 != tickets_.size()) continue;
    cursors_[thread].free_at = std::max(cursors_[thread].free_at, now);
    enter_tile(static_cast<int>(thread));
  }
  find_next();
}

bool Block::next_refills() const {
  const Cursor& cursor = cursors_[next_thread_];
  const Action& action = *program_->actions[cursor.action];
  if (action.phase != Phase::loop || action.fills == no_buffer) return false;
  return cursor.step >= program_->stages[action.fills] || (program_->persistent && cursor.tile > 0);
}

void Block::close() {
  closed_ = true;
  find_next();
}

Block::Progress Block::run(Cycles role_free, Cycles done) {
  const int thread = next_thread_;
  Cursor& cursor = cursors_[thread];
  const Action& action = *program_->actions[cursor.action];
  cursor.free_at = role_free;
  if (const int freed = action.freed_buffer(); freed != no_buffer) {
    Slot& taken = slot(cursor, freed);
    taken.freed_at = std::max(taken.freed_at, done);
    --taken.readers_left;
    turn(cursor, freed);
  }
  if (action.fills != no_buffer) {
    slot(cursor, action.fills) = {done, done, program_->readers[action.fills], cursor.odd_lap[action.fills]};
    turn(cursor, action.fills);
  }

  Progress progress;
  const Program::Thread& code = program_->threads[thread];
  if (++cursor.action == code.loop_end && code.loops()) {
    progress.stepped = thread == program_->pacer;
    if (++cursor.step < tickets_[cursor.tile].ticket.steps) cursor.action = code.loop_begin;
  }
  if (cursor.action == code.end) progress.finished_tile = leave_tile(thread);
  find_next();
  return progress;
}

Count Block::skippable_steps() const {
  const std::size_t tile = cursors_[program_->pacer].tile;
  Count steps = max_count;
  for (std::size_t thread = 0; thread < cursors_.size(); ++thread) {
    const Program::Thread& code = program_->threads[thread];
    const Cursor& cursor = cursors_[thread];
    if (!code.loops()) {
      if (cursor.tile < tile) return -1;  // it still competes for the SM's units
      continue;
    }
    if (cursor.tile != tile || tile == tickets_.size() || cursor.action < code.loop_begin ||
        cursor.action >= code.loop_end) {
      return -1;
    }
    steps = std::min(steps, tickets_[tile].ticket.steps - cursor.step - 1);
  }
  return steps;
}

void Block::skip(Count steps, Cycles cycles) {
  for (std::size_t thread = 0; thread < cursors_.size(); ++thread) {
    if (program_->threads[thread].loops()) cursors_[thread].step += steps;
    cursors_[thread].free_at += cycles;
  }
  for (Slot& moved : slots_) {
    moved.filled_at += cycles;
    moved.freed_at += cycles;
  }
  find_next();
}

void Block::turn(Cursor& cursor, int buffer) const {
  if (++cursor.slot[buffer] < program_->stages[buffer]) return;
  cursor.slot[buffer] = 0;
  cursor.odd_lap[buffer] = !cursor.odd_lap[buffer];
}

void Block::enter_tile(int thread) {
  cursors_[thread].action = program_->threads[thread].begin;
  cursors_[thread].step = 0;
}

bool Block::leave_tile(int thread) {
  Running& running = tickets_[cursors_[thread].tile++];
  running.end = std::max(running.end, cursors_[thread].free_at);
  enter_tile(thread);
  if (--running.threads_left > 0) return false;
  last_finished_ = {running.ticket, last_finished_.end, std::max(running.end, last_finished_.end)};
  ++finished_;
  return true;
}

Cycles Block::start_time(int thread) {
  const Cursor& cursor = cursors_[thread];
  if (cursor.tile == tickets_.size()) {
    if (closed_) return never;
    if (program_->persistent) return cursor.free_at;
    return at_work() ? never : last_finished_.end;
  }
  const Action& action = *program_->actions[cursor.action];
  Cycles start = cursor.free_at;
  if (action.takes != no_buffer) {
    const Slot& wanted = slot(cursor, action.takes);
    if (wanted.odd_lap != cursor.odd_lap[action.takes]) return never;
    start = std::max(start, wanted.filled_at);
  }
  if (action.fills != no_buffer) {
    const Slot& wanted = slot(cursor, action.fills);
    if (wanted.readers_left > 0) return never;
    start = std::max(start, wanted.freed_at);
  }
  return start;
}

void Block::find_next() {
  next_time_ = never;
  for (int thread = 0; thread < std::ssize(cursors_); ++thread) {
    const Cycles start = start_time(thread);
    if (start < next_time_) {
      next_time_ = start;
      next_thread_ = thread;
    }
  }
  assert(next_time_ != never || retired());
}

}  // namespace tilecast
