// Puts a cluster to sleep while the memory that it polls stays as it is.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace flyc::emu {

/// Sleep changes only the order of the turns. A sleeper still has one now and then, in case its
/// loop also counts.
class Watch {
public:
  /// A polling wave has read `seen` at `place`.
  void add(const std::byte *place, std::span<const std::byte> seen);
  /// A wave has done something besides polling.
  void disturb() { quietTurns = 0; }

  bool skipsTurn();
  /// Returns whether the cluster is now asleep.
  bool endTurn(bool wasIdle);

private:
  struct Entry {
    const std::byte *place;
    size_t bytes;
    std::array<std::byte, 16> seen;
  };

  bool isAsleep() const;

  std::vector<Entry> entries;
  /// Turns in a row in which the waves polled and saw nothing new.
  unsigned quietTurns = 0;
  unsigned skippedTurns = 0;
};

} // namespace flyc::emu
