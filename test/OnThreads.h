// Runs one function on several threads at once.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <latch>
#include <thread>
#include <vector>

namespace flyc::test {

/// Calls `work(0)` to `work(count - 1)`, and waits for them. An exception fails the test.
inline void onThreads(int count, const std::function<void(int)> &work) {
  std::latch start(count);
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int index = 0; index < count; ++index)
    threads.emplace_back([&, index] {
      start.arrive_and_wait();
      EXPECT_NO_THROW(work(index)) << "on thread " << index;
    });
}

} // namespace flyc::test
