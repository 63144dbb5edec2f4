// How the host program stops an emulation from a signal handler.
#pragma once

#include <atomic>
#include <stdexcept>

namespace flyc::emu {

/// The host's, or null. While it is not zero, work is dropped and not run.
inline std::atomic<const std::atomic<int> *> interruptFlag = nullptr;

inline bool isInterrupted() {
  const std::atomic<int> *flag = interruptFlag.load(std::memory_order_relaxed);
  return flag && flag->load(std::memory_order_relaxed) != 0;
}

struct Interruption : std::runtime_error {
  Interruption() : runtime_error("the emulation was interrupted, and its queued work dropped") {}
};

} // namespace flyc::emu
