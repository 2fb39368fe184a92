#include "analysis/parallel.hpp"

#include <sched.h>

#include <algorithm>
#include <utility>

namespace tilecast {

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

std::future<void> ThreadPool::submit(std::function<void()> job) {
  if (threads_.size() < most_threads_) threads_.emplace_back(&ThreadPool::work, this);
  const std::lock_guard lock(mutex_);
  std::future<void> done = jobs_.emplace_back(std::move(job)).get_future();
  changed_.notify_one();
  return done;
}

void ThreadPool::work() {
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return stopping_ || !jobs_.empty(); });
    if (stopping_) return;
    std::packaged_task<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
  }
}

int usable_cores() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

}  // namespace tilecast
