// The unit of scheduling: the workgroups that share barriers, usually just one.
#pragma once

#include "Emulator/Core/Report.h"
#include "Emulator/Core/ResidentWave.h"
#include "Emulator/Core/Statistics.h"
#include "Emulator/Core/Territory.h"
#include "Emulator/Core/Watch.h"

#include <random>
#include <span>

namespace flyc::emu {

class GlobalLog;
class LdsShadow;

struct Barrier {
  unsigned members = 0;
  unsigned signals = 0;
  /// For the race detector: what those who have signalled knew.
  std::shared_ptr<View> view;
};

struct Workgroup {
  static constexpr unsigned namedBarrierCount = 16;

  Dim3 id;
  unsigned indexInCluster = 0;
  std::span<ResidentWave> waves;
  std::vector<std::byte> lds;
  Barrier barrier;
  /// Numbered from 1.
  std::array<Barrier, namedBarrierCount + 1> namedBarriers;
  /// Null unless sanitizing.
  std::unique_ptr<LdsShadow> shadow;

  Workgroup();
  ~Workgroup();
};

/// How a cluster, a launch or a stream stands after a turn.
struct Progress {
  bool isFinished = false;
  /// If it only waited for others: for about how many instructions. Otherwise 0.
  uint64_t idleSteps = 0;
  /// It will go on waiting until someone else changes memory.
  bool isAsleep = false;
};

/// One object serves one cluster of a grid after another, so that its memory is reused.
class Cluster {
public:
  /// `log` is null unless sanitizing.
  Cluster(const Grid &grid, std::unique_ptr<GlobalLog> log);
  ~Cluster();

  void start(uint64_t index);
  /// Runs until every wave has ended or one has polled. It stops sooner with a seed, or if it may
  /// be waiting for others in some other way. Throws a Fault or an Interruption.
  Progress run();
  /// A note for each wave that has not ended, or for every wave.
  std::string describeWaves(bool includeEnded) const;
  /// The first wave that is polling, or else running, or else at a barrier.
  const ResidentWave &stuckWave() const;
  Fault describeEndlessLoop() const;

  uint64_t index() const { return clusterIndex; }
  std::span<ResidentWave> allWaves() { return waves; }

  Barrier barrier;
  Statistics statistics;
  Watch watch;
  Territory territory;
  const std::unique_ptr<GlobalLog> globalLog;
  /// A read of unwritten LDS waits here until the cluster ends, for it may be half of a race.
  std::optional<Fault> deferredFault;

private:
  Progress runRounds();
  void runWave(ResidentWave &wave);

  const Grid &grid;
  const Step *entry;
  uint64_t clusterIndex = 0;
  uint64_t steps = 0;
  std::vector<ResidentWave> waves;
  std::vector<Workgroup> workgroups;
  std::vector<ResidentWave *> order;
  std::minstd_rand random;
};

/// "waiting", "polling", "running" or "ended".
std::string_view activityOf(const ResidentWave &wave);

} // namespace flyc::emu
