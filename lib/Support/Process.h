// Names a process so that another on the same machine can tell when it has ended.
#pragma once

#include <cstdint>

namespace flyc {

/// Plain data, to be sent as bytes.
struct ProcessId {
  int64_t number = 0;
  /// Tells it from a later process with the same number.
  uint64_t startTime = 0;
  /// The PID namespace in which the number holds.
  uint64_t space = 0;

  static ProcessId self();
  /// Whether this process knows it by that number, which one in another container does not.
  bool isVisible() const;
  /// False if it is not visible.
  bool hasEnded() const;

  bool operator==(const ProcessId &) const = default;
};

} // namespace flyc
