// Steps waves one instruction at a time. Only jumps are written down.
#include "Emulator/Timing/Recorder.h"

#include "Emulator/Sanitizer/GlobalLog.h"
#include "Support/Fail.h"

#include <algorithm>

namespace flyc::emu::timing {
namespace {

using Status = ResidentWave::Status;

/// A loop's first trip belongs to the segment before it, so four trips are observed in all.
constexpr uint64_t tripsBeforeSkimming = 3;
constexpr unsigned probedTrips = 2;
constexpr uint64_t mostProbedSteps = 1 << 16;
/// The emulator's limit is on instructions that reach no new memory, and here all of them count.
constexpr uint64_t stepLimitsAllowed = 8;
/// A site counts as known after this many executions.
constexpr double enoughExecutions = 64;

} // namespace

Recorder::Recorder(const Grid &grid, Code &code)
    : grid(grid), code(code), cluster(grid, nullptr), followers(cluster.allWaves().size()),
      allPaths(followers.size()), observers(grid.dispatch.cluster.volume()) {}

void Recorder::start(uint64_t index, const Mode &chosen) {
  mode = chosen;
  cluster.start(index);
  for (std::unique_ptr<TrafficObserver> &observer : observers)
    observer.reset();
  for (ResidentWave &wave : cluster.allWaves()) {
    Path &path = allPaths[wave.indexInCluster];
    path.clear();
    const Site *entry = &code.siteOf(*wave.next);
    followers[wave.indexInCluster] = {.path = &path, .begin = entry, .next = entry};
  }
  liveWaves = followers.size();
  steps = 0;
  hasProgressed = true;
}

void Recorder::resume(unsigned wave) {
  followers[wave].isStopped = false;
  followers[wave].maySynchronize = true;
  run();
}

void Recorder::run() {
  if (!mode.stopsToSynchronize)
    for (Follower &follower : followers)
      follower.isStopped = false;

  for (bool anyRan = true; anyRan;) {
    anyRan = false;
    for (ResidentWave &wave : cluster.allWaves()) {
      Follower &follower = followers[wave.indexInCluster];
      if (wave.status == Status::Ended || wave.status == Status::AtBarrier || follower.isStopped)
        continue;
      anyRan = true;
      try {
        takeTurn(wave, follower);
      } catch (const Error &error) {
        throwFinding(wave, Finding::Other, error.what());
      }
    }
    if (mode.isProbe && (followers[0].matrixTrips >= probedTrips || steps > mostProbedSteps))
      return;
    if (steps / stepLimitsAllowed > grid.options.stepLimit)
      throw makeFault(emu::siteOf(cluster.stuckWave()), Finding::Deadlock,
                      fmt::format("the workgroup has not ended after {} instructions; if it does "
                                  "end, raise FLYC_EMULATE_STEP_LIMIT",
                                  steps));
  }
  // Waves that wait at a barrier for a stopped one must be timed up to it.
  if (mode.stopsToSynchronize)
    for (Follower &follower : followers)
      endSegment(follower);
}

void Recorder::takeTurn(ResidentWave &wave, Follower &follower) {
  constexpr unsigned turnLength = 256;
  wave.status = Status::Ready;
  wave.turn = {};
  unsigned count = 0;
  for (; count < turnLength && wave.status == Status::Ready; ++count) {
    const Site &site = *follower.next;
    if (site.synchronizes && mode.stopsToSynchronize && !follower.maySynchronize) {
      stop(follower);
      break;
    }
    follower.maySynchronize = false;
    if (follower.skimmed && &site == follower.skimmed->stretches[follower.stretches.size()].end)
      follower.skimmed = nullptr;
    ++follower.next;
    if (site.kind == Kind::Matrix || (follower.skimmed && site.handlesData)) {
      ++wave.next;
      continue;
    }
    execute(wave, site);
    if (wave.next != site.step + 1)
      jump(wave, follower);
  }
  steps += count;
  hasChangedMemory |= wave.turn.changedMemory;
  hasProgressed |= wave.turn.changedMemory || wave.status == Status::Ended ||
                   (count != 0 && !wave.turn.polled && !follower.next->spins);

  if (wave.status == Status::Ended) {
    --liveWaves;
    endSegment(follower);
  } else if (wave.turn.polled) {
    for (ResidentWave &neighbour : wave.workgroup->waves)
      neighbour.finishSignallingCopies();
    stop(follower);
  }
}

void Recorder::execute(ResidentWave &wave, const Site &site) {
  if (!site.traffic)
    return wave.runOne();
  bool isKnown = !mode.observes && site.traffic->executions >= enoughExecutions;
  if (isKnown && (site.kind == Kind::Lds || !mode.caches))
    return wave.runOne();
  TrafficObserver &observer = observerOf(wave);
  observer.begin(wave, site, mode.isProbe || isKnown);
  wave.observer = &observer;
  wave.runOne();
  wave.observer = nullptr;
  if (mode.parameters && (!isKnown || wave.indexInWorkgroup == 0))
    price(*code.sites()[site.index], *mode.parameters);
}

TrafficObserver &Recorder::observerOf(const ResidentWave &wave) {
  std::unique_ptr<TrafficObserver> &observer = observers[wave.workgroup->indexInCluster];
  if (observer)
    return *observer;
  observer = std::make_unique<TrafficObserver>(code, grid.device, mode.caches, mode.die);
  if (mode.isProbe)
    observer->beforeWrite = [this](uint64_t address, uint64_t bytes) {
      overwritten.emplace_back(address,
                               std::vector(pointerTo(address), pointerTo(address + bytes)));
    };
  return *observer;
}

void Recorder::undoWrites() {
  for (; !overwritten.empty(); overwritten.pop_back())
    std::ranges::copy(overwritten.back().second, pointerTo(overwritten.back().first));
}

void Recorder::jump(ResidentWave &wave, Follower &follower) {
  const Site *target = &code.siteOf(*wave.next);
  if (wave.next->pc > wave.current->pc) {
    follower.stretches.push_back({follower.begin, follower.next});
    follower.begin = follower.next = target;
    const Segment *trip = follower.skimmed;
    size_t done = follower.stretches.size();
    if (trip && (done == trip->stretches.size() || trip->stretches[done].begin != target))
      follower.skimmed = nullptr;
    return;
  }

  endSegment(follower);
  follower.begin = follower.next = target;
  const Run &run = follower.path->back();
  follower.matrixTrips += run.segment->hasMatrix;
  if (mode.skims && run.segment->isSkimmable && run.segment->stretches[0].begin == target &&
      (run.trips >= tripsBeforeSkimming || !mode.observes))
    follower.skimmed = run.segment;
}

void Recorder::endSegment(Follower &follower) {
  if (follower.begin != follower.next)
    follower.stretches.push_back({follower.begin, follower.next});
  follower.begin = follower.next;
  follower.skimmed = nullptr;
  if (follower.stretches.empty())
    return;
  Path &path = *follower.path;
  if (!path.empty() && path.back().segment->stretches == follower.stretches) {
    // In a sample, how often a wave polls says nothing about how long it waits.
    path.back().trips += mode.stopsToSynchronize || !path.back().segment->spins;
  } else {
    path.push_back({&code.segmentOf(follower.stretches), 1});
  }
  follower.stretches.clear();
}

void Recorder::stop(Follower &follower) {
  follower.isStopped = true;
  if (mode.stopsToSynchronize)
    endSegment(follower);
}

Fault Recorder::describeDeadlock() const {
  Fault fault = makeFault(emu::siteOf(cluster.stuckWave()), Finding::Deadlock,
                          "the waves wait for something that no running wave does");
  fault.text += cluster.describeWaves(false);
  return fault;
}

} // namespace flyc::emu::timing
