// Makes what clusters on several threads report independent of which thread was faster.
#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <functional>
#include <map>
#include <mutex>

namespace flyc::emu {

/// Clusters run in any order, but each one's conclusion runs in the order of their indices. The
/// first conclusion that throws decides the launch's outcome.
class CommitOrder {
public:
  explicit CommitOrder(uint64_t first) : next(first) {}

  /// Whether every cluster before `index` has concluded. It stays true until `index` concludes.
  bool isTurnOf(uint64_t index) const { return next.load(std::memory_order_acquire) == index; }
  /// Blocks until at most `lead` clusters before `index` have yet to conclude. False after a
  /// failure.
  bool awaitTurn(uint64_t index, uint64_t lead = 0);
  /// `conclusion` runs now, or later on the thread that completes the clusters before it.
  void conclude(uint64_t index, std::function<void()> conclusion);

  void rethrowFailure() const;

private:
  std::mutex mutex;
  std::condition_variable advanced;
  std::atomic<uint64_t> next;
  std::map<uint64_t, std::function<void()>> early;
  std::exception_ptr failure;
};

} // namespace flyc::emu
