// Schedules the clusters of a grid.
//
// A cluster that never waits for another runs from start to end on whichever thread is free. One
// that polls stays resident, and more are admitted beside it, as far as the device has room.
#include "Emulator/Core/Launch.h"

#include "Emulator/Core/CommitOrder.h"
#include "Emulator/Core/EntryState.h"
#include "Emulator/Core/Machine.h"
#include "Emulator/Sanitizer/GlobalLog.h"

#include <fmt/core.h>

#include <algorithm>
#include <cfenv>
#include <map>
#include <thread>
#include <utility>

namespace flyc::emu {
namespace {

/// The host program may have changed the rounding mode, or turned denormals off.
class DefaultFloatEnvironment {
public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatEnvironment() { std::fesetenv(&saved); }

private:
  std::fenv_t saved{};
};

size_t residentClusters(const Grid &grid) {
  const Dispatch &dispatch = grid.dispatch;
  size_t workgroups = size_t(grid.options.computeUnits) *
                      workgroupsPerUnit(dispatch.program->arch(), dispatch.program->descriptor(),
                                        dispatch.wavesPerWorkgroup(), dispatch.ldsBytes());
  return std::max<size_t>(1, workgroups / dispatch.cluster.volume());
}

unsigned threadsFor(const Grid &grid) {
  const Dispatch &dispatch = grid.dispatch;
  // What an atomic returns depends on the order of the workgroups, so that order is fixed.
  if (grid.options.sanitize && dispatch.program->communicates())
    return 1;
  constexpr uint64_t wavesWorthAThread = 8;
  uint64_t waves = dispatch.workgroups.volume() * dispatch.wavesPerWorkgroup();
  return std::clamp<uint64_t>(waves / wavesWorthAThread, 1, grid.options.threads);
}

} // namespace

Launch::Launch(std::shared_ptr<Grid> launched, GlobalShadow &shadow, const History &before)
    : grid(std::move(launched)), shadow(shadow), clusterCount(grid->dispatch.clusters().volume()),
      residencyLimit(residentClusters(*grid)), threadCount(threadsFor(*grid)),
      random(grid->options.seed + grid->device) {
  writeConstants(*grid);
  if (grid->options.sanitize)
    shadow.beginLaunch(grid, before);
}

History Launch::end() {
  if (grid->options.sanitize)
    return shadow.endLaunch(*grid, learned);
  // Nothing tracked which bytes were written, and a later launch may be sanitized.
  for (const std::unique_ptr<Cluster> &cluster : clusters)
    for (const Statistics::Traffic &traffic : cluster->statistics.traffic)
      if (traffic.bytesWritten != 0)
        traffic.allocation->written.addAll();
  // Nor did anything track what it waited for.
  return grid->dispatch.program->communicates() ? shadow.present() : History();
}

/// Such a launch has one thread.
void Launch::learnFrom(Cluster &finished) {
  if (!grid->options.sanitize || !grid->dispatch.program->communicates())
    return;
  for (const ResidentWave &wave : finished.allWaves())
    learned.join(wave.view->learned);
}

Cluster &Launch::idleCluster() {
  if (idle.empty()) {
    auto log = grid->options.sanitize ? std::make_unique<GlobalLog>(shadow) : nullptr;
    return *clusters.emplace_back(std::make_unique<Cluster>(*grid, std::move(log)));
  }
  Cluster &cluster = *idle.back();
  idle.pop_back();
  return cluster;
}

Progress Launch::advance() {
  DefaultFloatEnvironment environment;
  // A read of unwritten memory may be half of a race, which says more. It causes other faults.
  try {
    Progress progress = advanceOrFault();
    if (!progress.isFinished || !shadow.uninitializedRead(*grid))
      return progress;
  } catch (const Fault &fault) {
    if (!shadow.uninitializedRead(*grid) || fault.finding == Finding::DataRace)
      throw;
  }
  throw Fault(*shadow.uninitializedRead(*grid));
}

Progress Launch::advanceOrFault() {
  if (!resident.empty())
    return advanceResident();
  runFreshClusters();
  return {.isFinished = resident.empty()};
}

void Launch::runFreshClusters() {
  CommitOrder order(nextCluster);
  std::atomic<uint64_t> unclaimed = nextCluster;
  std::atomic<bool> anyPolls = false;
  std::vector<Cluster *> polling;

  // Returns whether the cluster finished, so that its object is free for the next.
  auto runOne = [&](Cluster &cluster, uint64_t index) {
    std::exception_ptr failure;
    bool isFinished = false;
    try {
      cluster.start(index);
      if (cluster.globalLog)
        cluster.globalLog->deferTo(order, index);
      isFinished = cluster.run().isFinished;
    } catch (...) {
      failure = std::current_exception();
    }
    if (isFinished)
      learnFrom(cluster);
    else
      anyPolls = true;
    GlobalLog::Backlog backlog;
    if (cluster.globalLog)
      backlog = cluster.globalLog->takeBacklog();
    order.conclude(index, [&, failure, isFinished, backlog = std::move(backlog)] {
      backlog.check(shadow);
      if (failure)
        std::rethrow_exception(failure);
      if (!isFinished)
        polling.push_back(&cluster);
    });
    return isFinished;
  };
  auto work = [&](Cluster *cluster) {
    // The lead bounds the memory that conclusions take while they wait for their turn.
    uint64_t lead = 4 * uint64_t(threadCount);
    while (!anyPolls) {
      uint64_t index = unclaimed++;
      if (index >= clusterCount || !order.awaitTurn(index, lead) || !runOne(*cluster, index))
        break;
    }
  };

  std::vector<Cluster *> workers(
      std::min<uint64_t>({threadCount, clusterCount - nextCluster, residencyLimit}));
  for (Cluster *&worker : workers)
    worker = &idleCluster();
  {
    std::vector<std::jthread> threads;
    for (size_t i = 1; i < workers.size(); ++i)
      threads.emplace_back(work, workers[i]);
    if (!workers.empty())
      work(workers[0]);
  }
  order.rethrowFailure();

  nextCluster = std::min(unclaimed.load(), clusterCount);
  resident = polling;
  for (Cluster *worker : workers)
    if (std::ranges::find(polling, worker) == polling.end())
      idle.push_back(worker);
}

Progress Launch::advanceResident() {
  const Cluster *newcomer = nullptr;
  if (nextCluster < clusterCount && resident.size() < residencyLimit) {
    newcomer = resident.emplace_back(&idleCluster());
    resident.back()->start(nextCluster++);
  }
  if (grid->options.seed != 0)
    std::swap(resident.front(), resident[random() % resident.size()]);

  const Cluster *worker = nullptr;
  bool getsOn = false;
  bool allSleep = true;
  uint64_t steps = 0;
  for (Cluster *&cluster : resident) {
    uint64_t before = cluster->statistics.instructions;
    size_t reached = cluster->territory.size();
    Progress progress = cluster->run();
    if (progress.idleSteps == 0 && !worker)
      worker = cluster;
    // All memory is new to a newcomer, even one in the same endless loop as the others.
    getsOn |= progress.isFinished || (cluster != newcomer && cluster->territory.size() != reached);
    steps += std::max(progress.idleSteps, cluster->statistics.instructions - before);
    allSleep &= progress.isAsleep;
    if (progress.isFinished) {
      learnFrom(*cluster);
      idle.push_back(std::exchange(cluster, nullptr));
    }
  }
  std::erase(resident, nullptr);
  if (getsOn)
    staleSteps = waitingSteps = 0;
  else
    lookForEndlessLoop(steps, worker);
  return {.isFinished = resident.empty() && nextCluster == clusterCount,
          .idleSteps = newcomer || worker ? 0 : steps,
          .isAsleep = allSleep};
}

/// Follows a round that got nowhere. `worker` is null if the clusters only polled.
void Launch::lookForEndlessLoop(uint64_t steps, const Cluster *worker) {
  if (!worker) {
    waitingSteps += steps;
    return;
  }
  // One long wait for a late peer proves nothing, but a loop that works between waits may not end.
  constexpr uint64_t mostWaits = 64;
  uint64_t limit = grid->options.stepLimit;
  staleSteps += steps + std::min(std::exchange(waitingSteps, 0), limit / mostWaits);
  if (staleSteps > limit)
    throw worker->describeEndlessLoop();
}

void Launch::wake() {
  for (Cluster *cluster : resident)
    cluster->watch = {};
}

Fault Launch::describeDeadlock() const {
  const Cluster *first = *std::ranges::min_element(resident, {}, &Cluster::index);
  std::string message = "the waves keep polling for something that no running wave does";
  if (nextCluster < clusterCount)
    message += fmt::format(", and {} workgroups cannot start until one of them ends",
                           (clusterCount - nextCluster) * grid->dispatch.cluster.volume());
  return makeFault(siteOf(first->stuckWave()), Finding::Deadlock, message);
}

std::string Launch::describeWaves() const {
  constexpr size_t mostInOnePlace = 2;
  std::vector<Cluster *> sorted = resident;
  std::ranges::sort(sorted, {}, &Cluster::index);
  std::map<uint32_t, std::vector<const ResidentWave *>> places;
  for (Cluster *cluster : sorted)
    for (const ResidentWave &wave : cluster->allWaves())
      if (wave.status != ResidentWave::Status::Ended)
        places[wave.current->pc].push_back(&wave);

  std::string notes;
  for (const auto &[pc, waves] : places) {
    for (size_t i = 0; i < std::min(waves.size(), mostInOnePlace); ++i)
      notes += note(siteOf(*waves[i]), fmt::format("{}:", activityOf(*waves[i])));
    if (waves.size() > mostInOnePlace)
      notes += fmt::format("\n  note: {} more waves are there", waves.size() - mostInOnePlace);
  }
  return notes;
}

std::vector<std::string> Launch::summarize(Counters &counters) const {
  Statistics total;
  for (const std::unique_ptr<Cluster> &cluster : clusters)
    total.add(cluster->statistics);
  total.addTo(counters, *grid);

  std::vector<std::string> warnings;
  warnings.reserve(total.disputed.size());
  for (const auto &[pc, accesses] : total.disputed)
    warnings.push_back(makeWarning(accesses.first, Finding::OutOfBounds,
                                   "this access is clamped only if soffset counts towards the "
                                   "range check, on which AMD's sources disagree"));
  return warnings;
}

} // namespace flyc::emu
