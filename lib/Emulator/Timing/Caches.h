// Turns the addresses that instructions touch into the bytes that each level of cache must supply.
#pragma once

#include "Emulator/Memory/Access.h"
#include "Emulator/Timing/Code.h"
#include "Emulator/Timing/Hardware.h"

#include <functional>

namespace flyc::emu::timing {

/// Remembers when lines were last used, on any clock. A line that collides with another is lost.
class RecentLines {
public:
  explicit RecentLines(unsigned log2Entries)
      : shift(64 - log2Entries), entries(size_t(1) << log2Entries) {}

  /// Uses the line, and returns how long ago its last use was.
  double touch(uint64_t line, double now);

private:
  struct Entry {
    uint64_t line = 0;
    double time = 0;
  };

  unsigned shift;
  std::vector<Entry> entries;
};

/// The caches that the workgroups of a device share.
struct SharedCaches {
  SharedCaches(unsigned dies, unsigned log2Lines)
      : l2(dies, RecentLines(log2Lines)), last(log2Lines) {}

  std::vector<RecentLines> l2;
  RecentLines last;
  /// Time, and for how long a line stays. With the clock at rest, lines stay for ever.
  double now = 0;
  double l2Lifetime = 0;
  double lastLifetime = 0;
  /// Follow only the first line of each access, which is enough for shares.
  bool followsFirstLines = false;
};

/// Watches one workgroup, and adds what it sees to the traffic of the current site.
class TrafficObserver final : public AccessObserver {
public:
  /// With `caches`, it also counts what the workgroup shares with others.
  TrafficObserver(Code &code, int device, SharedCaches *caches, unsigned die)
      : code(code), device(device), caches(caches), die(die) {}

  /// With `onlySharing`, the site's means stay as they are.
  void begin(const Wave &wave, const Site &site, bool onlySharing);

  void noteGlobal(const Allocation &allocation, const LaneAccess &access) override;
  void noteGlobal(const Allocation &allocation, uint64_t address, uint64_t bytes) override;
  void noteLds(const LaneAccess &access, bool isWrite) override;

  /// If set, it is told of each range of memory that is about to be written.
  std::function<void(uint64_t address, uint64_t bytes)> beforeWrite;

private:
  void noteRange(const Allocation &allocation, uint64_t address, uint64_t bytes);
  void noteRequest(uint64_t granule, unsigned bytes, bool isCached);
  bool wantsOneLine() const { return sums == &discarded && caches->followsFirstLines; }

  Code &code;
  int device;
  SharedCaches *caches;
  unsigned die;
  const Wave *wave = nullptr;
  const Site *site = nullptr;
  Traffic *sums = nullptr;
  Traffic discarded;

  /// Its clock counts the lines that it has taken in.
  RecentLines l1{11};
  double l1Clock = 0;
  /// The lines or sectors of the current instruction, by a clock that counts instructions.
  RecentLines current{9};
  double instructions = 0;
  uint64_t lastGranule = 0;
};

/// Works out `site.cost` from its traffic.
void price(Site &site, const Parameters &parameters);

} // namespace flyc::emu::timing
