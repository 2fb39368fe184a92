#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

namespace tilecast {

/// Threads that run jobs in the order given. They start as jobs arrive; destruction drops the jobs not yet begun.
class ThreadPool {
 public:
  explicit ThreadPool(int threads) : most_threads_(threads) {}

  /// The future passes on whatever the job throws.
  std::future<void> submit(std::function<void()> job);

 private:
  void work(const std::stop_token& stop);

  std::size_t most_threads_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::packaged_task<void()>> jobs_;
  std::vector<std::jthread> threads_;  ///< last, so that they stop before the rest goes
};

/// Takes items from `next` until it returns nothing, applies `work` to them on `threads` threads, and gives the results
/// to `deliver` in the items' order. `next` and `deliver` run on the calling thread, and only a bounded window of items
/// is in memory.
template <typename Next, typename Work, typename Deliver>
void map_in_order(int threads, const Next& next, const Work& work, const Deliver& deliver) {
  using Item = typename std::invoke_result_t<Next>::value_type;
  struct Batch {
    std::vector<Item> items;
    std::vector<std::invoke_result_t<Work, Item&>> results;
    std::future<void> done;
  };
  if (threads == 1) {
    while (auto item = next()) {
      auto result = work(*item);
      deliver(result);
    }
    return;
  }
  // Small batches share a short list out evenly, and large ones hide the hand-overs of a long one.
  constexpr std::size_t least_items = 8;
  constexpr std::size_t most_items = 64;
  const std::size_t window_items = 3 * most_items * static_cast<std::size_t>(threads);
  std::size_t taken = 0;
  std::size_t delivered = 0;

  std::deque<Batch> window;
  ThreadPool pool(threads);  // after the window, so that it stops before the batches go
  for (auto item = next(); item || !window.empty(); window.pop_front()) {
    while (item && taken - delivered < window_items) {
      Batch& batch = window.emplace_back();
      const std::size_t batch_items = std::clamp(taken / 8 / threads, least_items, most_items);
      batch.items.reserve(batch_items);
      batch.results.reserve(batch_items);
      for (; item && batch.items.size() < batch_items; item = next()) batch.items.push_back(std::move(*item));
      taken += batch.items.size();
      batch.done = pool.submit([&batch, &work] {
        for (Item& each : batch.items) batch.results.push_back(work(each));
      });
    }
    window.front().done.get();
    for (auto& result : window.front().results) deliver(result);
    delivered += window.front().results.size();
  }
}

}  // namespace tilecast
