// Simulates every workgroup of a launch, on every unit. A wave executes ahead only as far as its
// next atomic or flag, and goes on when simulated time gets there. So tickets, queues and spin
// waits come out as they would on hardware of this speed.
#pragma once

#include "Emulator/Timing/Recorder.h"
#include "Emulator/Timing/Unit.h"

namespace flyc::emu::timing {

/// Units and ranks take turns of this many cycles, which is less than any round trip between them.
constexpr double turnCycles = 512;

class LiveLaunch {
public:
  /// Its first waves start at `time`.
  LiveLaunch(const Grid &grid, std::unique_ptr<Code> code, const Product &product, unsigned peers,
             const EstimateOptions &options, double time);

  /// Throws a Fault.
  void runUntil(double limit);
  bool hasEnded() const { return resident.empty(); }
  /// When a wave last did more than poll.
  double lastProgressTime() const { return progressTime; }
  Fault describeDeadlock() const { return resident.begin()->second->describeDeadlock(); }

  LaunchEstimate report() const;
  const Timeline &timeline() const { return events; }

private:
  void admitNext(Unit &unit, unsigned die, double time);
  void retire(const Job &job, double time);

  const Grid &grid;
  std::unique_ptr<Code> code;
  const Product &product;
  unsigned peers;
  bool skims;
  unsigned perUnit;
  double startTime;
  double endTime;
  double progressTime;

  MemorySystem memory;
  SharedCaches caches;
  std::deque<Unit> units;
  /// Dies take workgroups in turn, so each has its own next one.
  std::vector<uint64_t> nextOfDie;
  std::map<uint64_t, std::unique_ptr<Recorder>> resident;
  std::vector<std::unique_ptr<Recorder>> spare;

  Tally tally;
  Timeline events;
  /// By Segment::index.
  std::vector<Run> trips;
};

} // namespace flyc::emu::timing
