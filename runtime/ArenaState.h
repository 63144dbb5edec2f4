// What lies behind an Arena, and the steps that the ways of making one share.
#pragma once

#include "PeerDriver.h"
#include "State.h"
#include "Support/Process.h"
#include "flyc/Arena.h"

namespace flyc {

struct Arena::State {
  /// Checks the numbers, and gives `device` its table of `bases`.
  State(Device device, int rank, std::vector<void *> bases, ArenaLayout layout);

  Device device;
  int rank;
  std::vector<void *> bases;
  ArenaLayout layout;
  Array table;
  /// The allocations and mappings that `bases` point into, unless someone else owns them.
  std::vector<Owned> memory;
  void *window = nullptr;
  /// By rank, if the arena was joined.
  std::vector<ProcessId> processes;
};

PeerDriver &peerDriverOf(Device device);
void checkRank(int rank, int64_t ranks);
/// One rank's part, already zeroed.
Owned allocatePart(Device device, const ArenaLayout &layout, const ArenaOptions &options);

} // namespace flyc
