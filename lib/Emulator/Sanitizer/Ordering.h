// Happens-before: which accesses of other waves a wave knows to have finished.
//
// An access is the n-th operation of one of its wave's queues, so "all of wave w's LDS operations
// up to the 17th" is one number. A wait raises the wave's own numbers. Barriers and atomics pass
// them on. An access whose number the next one's wave has not heard of is concurrent with it.
#pragma once

#include "Emulator/Core/ResidentWave.h"

#include <llvm/ADT/STLFunctionalExtras.h>

namespace flyc::emu {

/// A clock has a slot for each queue of a wave, and one more: on gfx9 a workgroup's global accesses
/// stay in order without waits, so a barrier passes on all that have been issued.
constexpr unsigned issuedSlot = queueCount;
constexpr unsigned slotsPerWave = queueCount + 1;

/// The slots of every wave of one cluster, which the race detector calls a group.
using GroupClock = std::vector<uint32_t>;

/// A GroupClock for any number of groups. Copies share what they have in common, so that joining
/// two that differ little is quick.
class SparseClock {
public:
  SparseClock() = default;
  SparseClock(uint32_t group, GroupClock clock);

  /// Empty if nothing is known of the group.
  const GroupClock &of(uint32_t group) const;
  /// Returns whether anything was new.
  bool join(const SparseClock &other);
  void removeIf(llvm::function_ref<bool(uint32_t group)> isObsolete);

  struct Node;

private:
  std::shared_ptr<const Node> root;
};

/// Launches, by their `launchIndex`. Copies share their bits.
class LaunchSet {
public:
  bool contains(uint32_t launch) const;
  size_t size() const;
  void add(uint32_t launch);
  /// Returns whether anything was new.
  bool join(const LaunchSet &other);

private:
  std::shared_ptr<const std::vector<uint64_t>> words;
};

/// What one group can tell another.
struct Knowledge {
  SparseClock finished;
  /// Of those, the writes that have left the caches: for the same device, and for all.
  std::array<SparseClock, 2> writtenBack;
  /// The launches known to have ended, which are wholly visible.
  LaunchSet ended;

  bool join(const Knowledge &other);
};

/// What is known at a point in a stream, or on the host. Streams, events and synchronisations pass
/// it on. It outlives the race detector's records, and says nothing once their epoch is over.
struct History {
  uint64_t epoch = 0;
  Knowledge knowledge;

  void join(const History &other);
};

/// What a wave knows of others. Waves that have just passed a barrier share one.
struct View {
  GroupClock local;
  Knowledge learned;
  /// `learned` as of the last cache invalidation: for the same device, and for all.
  std::array<Knowledge, 2> acquired;
};

inline uint32_t groupOf(const Grid &grid, uint64_t cluster) {
  return grid.firstGroup + uint32_t(cluster);
}

std::shared_ptr<const View> initialView(const Grid &grid);

/// Adds what `wave` knows to a barrier's view, which may be null.
void contribute(const ResidentWave &wave, std::shared_ptr<View> &barrier);
void adopt(ResidentWave &wave, const std::shared_ptr<const View> &barrier);

/// What a wave that reads this wave's next atomic write will learn. LDS works in order, so a flag
/// there also stands for the accesses that its writer has merely issued.
std::shared_ptr<const Knowledge> publish(const ResidentWave &wave, Scope scope, bool throughLds);
void learn(ResidentWave &wave, const Knowledge &knowledge);

void noteWriteBack(ResidentWave &wave, Scope scope);
void noteInvalidation(ResidentWave &wave, Scope scope);

} // namespace flyc::emu
