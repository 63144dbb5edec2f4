// Times waves on one compute unit, instruction by instruction, along their recorded paths.
#pragma once

#include "Emulator/Timing/Hardware.h"
#include "Emulator/Timing/Timeline.h"

#include <cmath>
#include <functional>
#include <list>

namespace flyc::emu::timing {

/// Serves bytes in the order in which they are asked for.
struct Pipe {
  double cyclesPerByte = 0;
  double freeAt = 0;
  /// The share of the last few round trips for which it was busy, as of `lastTime`.
  double load = 0;
  double lastTime = 0;

  /// When they are through. Units that run up to `skew` cycles apart lose no capacity by it.
  double carry(double time, double bytes, double skew);
};

/// What a device's units share. One simulated unit may stand for many that do the same.
struct MemorySystem {
  MemorySystem(const Product &product, double unitsPerSimulatedUnit, unsigned peers, double skew);

  /// The time at which the instruction's bytes have passed every level.
  double carry(double time, const Cost &cost);

  Pipe fabric, memory, atomics, links;
  double skew;
  double loadedMissCycles;
  /// The share of a store that has to pass before it counts as done.
  double storeShare = 1;
};

/// A workgroup to be timed.
struct Job {
  uint64_t id = 0;
  /// One for each wave.
  std::span<const Path> paths;
  /// If set, paths are still being recorded. It extends that of a wave which has reached its end.
  std::function<void(unsigned wave, double time)> extend;
};

class Unit {
public:
  struct Setup {
    const Product *product;
    MemorySystem *memory;
    /// Both may be null.
    Tally *tally = nullptr;
    Timeline *timeline = nullptr;
    /// Whether the timeline gets its waves' stalls, besides workgroups and spin waits.
    bool tracesWaves = true;
    /// Whether loops that have settled are extrapolated. Nothing else may share `memory` then.
    bool skipsTrips = false;
    unsigned index = 0;
    /// Called when a workgroup has ended. It may admit another.
    std::function<void(Unit &, const Job &, double time)> onEnd;
  };

  explicit Unit(Setup setup);

  void admit(Job job, double time);
  /// Issues every instruction that is due before `limit`.
  void runUntil(double limit);

  /// When the next instruction is due. Infinite if none is.
  double nextTime() const { return dueTime; }
  /// When a wave last finished a segment that did more than wait.
  double lastWorkTime() const { return workTime; }
  /// The cycles of the skipped trips, which the unit's own clock leaves out.
  double skippedCycles() const { return skipped; }

private:
  struct Group;

  /// When a wave's latest operations of one counter finish.
  struct Completions {
    static constexpr unsigned capacity = 64;

    std::array<double, capacity> times{};
    unsigned issued = 0;

    /// When no more than `count` are left.
    double timeAt(unsigned count) const { return times[(issued - count - 1) % capacity]; }
  };

  struct Simd {
    double vectorFreeAt = 0;
    double matrixFreeAt = 0;
    unsigned waves = 0;
  };

  struct Wave {
    double time = 0;
    const Site *site = nullptr;
    const Site *stretchEnd = nullptr;
    Simd *simd = nullptr;
    Group *group = nullptr;
    unsigned index = 0;
    unsigned priority = 0;
    bool isAtBarrier = false;
    bool hasEnded = false;
    /// The barriers that it has signalled.
    uint64_t signals = 0;

    // Its place in its path. Between segments, `segment` is null.
    const Segment *segment = nullptr;
    size_t run = 0;
    uint64_t trip = 0;
    size_t stretch = 0;
    double segmentStart = 0;

    // For skipping trips: those since the unit last changed its pattern, and a mark among them.
    unsigned steadyTrips = 0;
    unsigned markedTrips = 0;
    double markedTime = 0;
    double lastTripTime = 0;
    /// How many trips the current one, and the next, count for in the tally.
    double weight = 1;
    double nextWeight = 1;

    std::array<Completions, counterCount> counters;
  };

  struct Group {
    Job job;
    std::vector<Wave> waves;
    double startTime = 0;
    double endTime = 0;
    unsigned liveWaves = 0;
    unsigned signals = 0;
    uint64_t completedBarriers = 0;
    double releaseTime = 0;
  };

  void run(Wave &wave, double horizon);
  bool advance(Wave &wave, double horizon);
  void finishSegment(Wave &wave);
  void issue(Wave &wave, const Site &site);
  void issueLds(Wave &wave, const Site &site);
  void issueMemory(Wave &wave, const Site &site);
  void complete(Wave &wave, const Site &site, double time);
  void signal(Wave &wave);
  void completeBarrier(Group &group, double time);
  void awaitBarrier(Wave &wave, const Site &site);
  void end(Wave &wave, const Site &site);
  void retire(Group &group);

  void stallUntil(Wave &wave, const Site &site, Reason reason, double time) {
    if (time <= wave.time)
      return;
    if (setup.tally)
      account(wave, site, reason, time);
    wave.time = time;
  }
  void account(Wave &wave, const Site &site, Reason reason, double until);

  void unsettle();
  void skipSettledTrips();

  Setup setup;
  const Parameters &parameters;
  double issueInterval;
  unsigned mostLdsOperations;

  std::list<Group> groups;
  /// The live waves, oldest first.
  std::vector<Wave *> waves;
  std::array<Simd, simdsPerUnit> simds;
  double dueTime = INFINITY;
  double workTime = 0;
  /// Set when a wave has let others go on, so that the earliest must be found again.
  bool hasWoken = false;

  double ldsFreeAt = 0;
  double l1FreeAt = 0;
  /// What is on its way from or to L2: when each part arrives, and its bytes.
  std::deque<std::pair<double, double>> transfers;
  double bytesInFlight = 0;

  bool isMarked = false;
  double skipped = 0;
};

} // namespace flyc::emu::timing
