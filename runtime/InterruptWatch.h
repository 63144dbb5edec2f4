// Notices SIGINT during a long wait, on top of the program's own handler.
#pragma once

#include <atomic>

namespace flyc {

/// It does nothing unless `stopWaitingOnInterrupt` is on. Any number may exist, on any threads.
class InterruptWatch {
public:
  explicit InterruptWatch(bool isWanted) : isActive(isWanted && begin()) {}
  InterruptWatch(const InterruptWatch &) = delete;
  InterruptWatch &operator=(const InterruptWatch &) = delete;
  ~InterruptWatch() {
    if (isActive)
      end();
  }

  /// Not zero from the signal until the last watch has ended.
  static const std::atomic<int> &flag();

private:
  static bool begin();
  static void end();

  bool isActive;
};

} // namespace flyc
