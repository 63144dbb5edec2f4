// Executes one cluster of workgroups, and records the path that each of its waves takes.
#pragma once

#include "Emulator/Core/Cluster.h"
#include "Emulator/Timing/Caches.h"

#include <utility>

namespace flyc::emu::timing {

/// Matrix instructions are never executed, as no path depends on them.
class Recorder {
public:
  struct Mode {
    /// Add to the sites' traffic. If not, only sites that are still unknown are observed.
    bool observes = true;
    /// Null if what it shares with other workgroups is of no interest.
    SharedCaches *caches = nullptr;
    unsigned die = 0;
    /// Count only what is shared, and stop after the first trips of a matrix loop.
    bool isProbe = false;
    /// Stop each wave before every instruction that synchronizes, until it is resumed.
    bool stopsToSynchronize = false;
    bool skims = true;
    /// If set, sites are priced whenever they are observed.
    const Parameters *parameters = nullptr;
  };

  Recorder(const Grid &grid, Code &code);

  void start(uint64_t cluster, const Mode &mode);
  /// Runs until no wave can go on without others, or a probe has seen enough. Throws a Fault.
  void run();
  /// Lets a stopped wave go on, and runs.
  void resume(unsigned wave);

  /// Takes back what a probe has written to memory, so that its cluster can run again.
  void undoWrites();

  bool hasEnded() const { return liveWaves == 0; }
  /// Whether any wave has done more than poll since the last call.
  bool takeProgress() { return std::exchange(hasProgressed, false); }
  bool takeChangedMemory() { return std::exchange(hasChangedMemory, false); }
  /// Those of the cluster's first workgroup.
  std::span<const Path> paths() const {
    return std::span(allPaths).first(grid.dispatch.wavesPerWorkgroup());
  }
  Fault describeDeadlock() const;

private:
  struct Follower {
    Path *path = nullptr;
    /// The segment so far. The wave is in a further stretch, from `begin` to `next`.
    std::vector<Stretch> stretches;
    const Site *begin = nullptr;
    const Site *next = nullptr;
    /// The trip that it is expected to repeat.
    const Segment *skimmed = nullptr;
    unsigned matrixTrips = 0;
    bool isStopped = false;
    bool maySynchronize = false;
  };

  void takeTurn(ResidentWave &wave, Follower &follower);
  void execute(ResidentWave &wave, const Site &site);
  TrafficObserver &observerOf(const ResidentWave &wave);
  void jump(ResidentWave &wave, Follower &follower);
  void endSegment(Follower &follower);
  void stop(Follower &follower);

  const Grid &grid;
  Code &code;
  Cluster cluster;
  Mode mode;
  std::vector<Follower> followers;
  std::vector<Path> allPaths;
  std::vector<std::unique_ptr<TrafficObserver>> observers;
  /// A probe's writes: each address, and what was there before.
  std::vector<std::pair<uint64_t, std::vector<std::byte>>> overwritten;
  unsigned liveWaves = 0;
  uint64_t steps = 0;
  bool hasProgressed = false;
  bool hasChangedMemory = false;
};

} // namespace flyc::emu::timing
