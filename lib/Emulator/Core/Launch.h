// Runs the clusters of one grid, across host threads where that cannot change the outcome.
#pragma once

#include "Emulator/Core/Cluster.h"
#include "Emulator/Sanitizer/Ordering.h"

namespace flyc::emu {

class GlobalShadow;

class Launch {
public:
  /// Launches share `shadow`, and so are checked against each other unless `before` orders them.
  Launch(std::shared_ptr<Grid> grid, GlobalShadow &shadow, const History &before);

  /// Ends it, finished or not, and gives what it adds to its stream's history.
  History end();

  /// Runs until the grid is finished or its resident waves poll. Throws a Fault.
  Progress advance();

  /// Why a launch that only polls is not getting on.
  Fault describeDeadlock() const;
  /// Each place at which resident waves stand, with the first few of them.
  std::string describeWaves() const;
  /// Makes its sleeping clusters forget the memory that they watch.
  void wake();

  /// Adds what it has counted so far, and returns its warnings.
  std::vector<std::string> summarize(Counters &counters) const;

private:
  Progress advanceResident();
  void runFreshClusters();
  Progress advanceOrFault();
  void lookForEndlessLoop(uint64_t steps, const Cluster *worker);
  Cluster &idleCluster();
  void learnFrom(Cluster &finished);

  std::shared_ptr<Grid> grid;
  GlobalShadow &shadow;
  uint64_t clusterCount;
  uint64_t nextCluster = 0;
  size_t residencyLimit;
  unsigned threadCount;

  std::vector<std::unique_ptr<Cluster>> clusters;
  /// Those that have started and are waiting for something, and those that are free.
  std::vector<Cluster *> resident;
  std::vector<Cluster *> idle;
  std::minstd_rand random;
  /// The instructions since a cluster last started, ended or reached new memory; and, apart from
  /// those, the ones since a cluster last did more than poll.
  uint64_t staleSteps = 0;
  uint64_t waitingSteps = 0;
  /// What its waves have heard of other launches, which holds for whatever follows it.
  Knowledge learned;
};

} // namespace flyc::emu
