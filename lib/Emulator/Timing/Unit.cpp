// A wave issues in order. It waits only for a busy pipe, a counter or a barrier: gfx9 spells out
// its hazards as s_nop, so there is no scoreboard to model.
#include "Emulator/Timing/Unit.h"

#include "Emulator/Timing/Describe.h"

#include <algorithm>
#include <utility>

namespace flyc::emu::timing {
namespace {

/// For the instruction buffer to fill again.
constexpr double takenBranchCycles = 16;
/// For so many issue intervals a matrix instruction keeps other vector instructions out.
constexpr double matrixIssueSlots = 2;

Reason reasonOf(Counter counter) {
  if (counter == Counter::Lds)
    return Reason::LdsWait;
  return counter == Counter::Scalar ? Reason::ScalarWait : Reason::MemoryWait;
}

} // namespace

double Pipe::carry(double time, double bytes, double skew) {
  constexpr double memoryCycles = 2048;
  double cycles = bytes * cyclesPerByte;
  if (time > lastTime)
    load /= 1 + (time - std::exchange(lastTime, time)) / memoryCycles;
  load += cycles / memoryCycles;
  freeAt = std::max(freeAt, time - skew) + cycles;
  return freeAt;
}

MemorySystem::MemorySystem(const Product &product, double unitsPerSimulatedUnit, unsigned peers,
                           double skew)
    : skew(skew),
      loadedMissCycles(product.parameters.loadedMissNanoseconds * product.parameters.gigahertz) {
  const Parameters &parameters = product.parameters;
  double scale = unitsPerSimulatedUnit * parameters.gigahertz / 1e3;
  fabric.cyclesPerByte = scale / parameters.fabricBandwidth;
  memory.cyclesPerByte = scale / parameters.memoryBandwidth;
  atomics.cyclesPerByte = scale / parameters.atomicBandwidth;
  links.cyclesPerByte = scale / (product.linkBandwidth * std::max(peers, 1U));
}

double MemorySystem::carry(double time, const Cost &cost) {
  double done = time;
  auto pass = [&](Pipe &pipe, double bytes) {
    if (bytes > 0)
      done = std::max(done, pipe.carry(time, bytes, skew));
  };
  double share = cost.isStore ? storeShare : 1;
  pass(fabric, cost.fabricBytes * share);
  pass(memory, cost.memoryBytes * share);
  pass(atomics, cost.atomicBytes);
  pass(links, cost.linkBytes);
  // Requests spread unevenly over the channels, so queues form well before a pipe is full.
  double load = std::min(1.0, std::max(fabric.load, memory.load));
  return done + cost.missed * loadedMissCycles * load;
}

Unit::Unit(Setup chosen)
    : setup(std::move(chosen)), parameters(setup.product->parameters),
      issueInterval(issueCycles(setup.product->arch)),
      mostLdsOperations(isa::isGfx9(setup.product->arch) ? 16 : 63) {}

void Unit::admit(Job job, double time) {
  Group &group = groups.emplace_back();
  group.job = std::move(job);
  group.startTime = time + skipped;
  group.liveWaves = group.job.paths.size();
  group.waves.resize(group.liveWaves);
  for (unsigned i = 0; i < group.liveWaves; ++i) {
    Wave &wave = group.waves[i];
    wave.time = time + parameters.workgroupStartCycles;
    wave.segmentStart = wave.time + skipped;
    wave.simd = &*std::ranges::min_element(simds, {}, &Simd::waves);
    ++wave.simd->waves;
    wave.group = &group;
    wave.index = i;
    waves.push_back(&wave);
  }
  dueTime = std::min(dueTime, time);
  unsettle();
}

void Unit::runUntil(double limit) {
  while (true) {
    // Of waves that are due together, the highest priority goes first, and then the oldest.
    Wave *first = nullptr;
    double firstTime = INFINITY;
    double secondTime = limit;
    for (Wave *wave : waves) {
      double time = wave->isAtBarrier ? INFINITY : wave->time - wave->priority / 16.0;
      secondTime = std::min(secondTime, std::max(time, firstTime));
      if (time < firstTime) {
        first = wave;
        firstTime = time;
      }
    }
    dueTime = firstTime;
    if (firstTime >= limit)
      return;
    run(*first, std::max(secondTime, first->time));
  }
}

/// Runs ahead of the other waves for as long as it needs nothing that it shares with them.
void Unit::run(Wave &wave, double horizon) {
  hasWoken = false;
  Kind firstShared = wave.simd->waves > 1 ? Kind::Vector : Kind::Lds;
  while (!hasWoken) {
    if (wave.site == wave.stretchEnd && !advance(wave, horizon))
      return;
    const Site &site = *wave.site;
    if (site.kind >= firstShared && wave.time > horizon)
      return;
    if (site.kind == Kind::Matrix || site.kind == Kind::ExclusiveVector) {
      stallUntil(wave, site, Reason::MatrixBusy, wave.simd->matrixFreeAt);
      if (site.kind >= firstShared && wave.time > horizon)
        return;
    }
    if (site.kind == Kind::End)
      return end(wave, site);
    ++wave.site;
    issue(wave, site);
    if (wave.isAtBarrier)
      return;
  }
}

/// Moves on to the next stretch. Returns false if that has to wait for the wave's next turn.
bool Unit::advance(Wave &wave, double horizon) {
  if (wave.segment && ++wave.stretch == wave.segment->stretches.size())
    finishSegment(wave);

  if (!wave.segment) {
    const Job &job = wave.group->job;
    const Path &path = job.paths[wave.index];
    auto isAtEnd = [&] { return wave.run >= path.size() || wave.trip == path[wave.run].trips; };
    while (isAtEnd()) {
      if (wave.run + 1 < path.size()) {
        ++wave.run;
        wave.trip = 0;
        unsettle();
      } else if (wave.time > horizon) {
        return false;
      } else {
        job.extend(wave.index, wave.time);
        // It may be held by something that only the recorder knows, such as a named barrier.
        if (isAtEnd() && wave.run + 1 >= path.size())
          wave.time += parameters.barrierCycles;
      }
    }
    wave.segment = path[wave.run].segment;
    wave.stretch = 0;
  }

  const Stretch &stretch = wave.segment->stretches[wave.stretch];
  if (wave.site && wave.site != stretch.begin)
    wave.time += takenBranchCycles;
  wave.site = stretch.begin;
  wave.stretchEnd = stretch.end;
  return true;
}

void Unit::finishSegment(Wave &wave) {
  const Segment &segment = *std::exchange(wave.segment, nullptr);
  ++wave.trip;
  if (segment.works || (wave.trip > 1 && !segment.synchronizes && segment.barriers == 0))
    workTime = std::max(workTime, wave.time);
  wave.weight = std::exchange(wave.nextWeight, 1);
  if (setup.timeline && wave.index == 0) {
    double begin = std::exchange(wave.segmentStart, wave.time + skipped);
    setup.timeline->addRole({wave.group->job.id, Timeline::wholeWorkgroup}, segment, begin,
                            wave.segmentStart);
  }
  if (setup.skipsTrips) {
    ++wave.steadyTrips;
    wave.lastTripTime = wave.time;
    skipSettledTrips();
  }
}

void Unit::issue(Wave &wave, const Site &site) {
  Simd &simd = *wave.simd;
  double cycles = issueInterval;
  switch (site.kind) {
  case Kind::Idle:
    stallUntil(wave, site, Reason::WaitStates, wave.time + site.cycles);
    return;
  case Kind::SetPriority:
    wave.priority = site.cycles;
    break;
  case Kind::Wait:
    for (unsigned i = 0; i < counterCount; ++i)
      if (site.waits[i] != Site::noWait)
        stallUntil(wave, site, reasonOf(Counter(i)), wave.counters[i].timeAt(site.waits[i]));
    break;
  case Kind::ScalarLoad:
    complete(wave, site, wave.time + site.cost.latency);
    break;
  case Kind::Vector:
  case Kind::ExclusiveVector:
    stallUntil(wave, site, Reason::IssueBusy, simd.vectorFreeAt);
    simd.vectorFreeAt = wave.time + site.cycles;
    break;
  case Kind::Matrix:
    stallUntil(wave, site, Reason::IssueBusy, simd.vectorFreeAt);
    simd.matrixFreeAt = wave.time + site.cycles;
    simd.vectorFreeAt = wave.time + matrixIssueSlots * issueInterval;
    break;
  case Kind::Lds:
    issueLds(wave, site);
    break;
  case Kind::Load:
  case Kind::Store:
  case Kind::Atomic:
  case Kind::Fence:
    issueMemory(wave, site);
    cycles = parameters.memoryIssueCycles * issueInterval / 4;
    break;
  case Kind::Barrier:
    signal(wave);
    return awaitBarrier(wave, site);
  case Kind::BarrierSignal:
    signal(wave);
    break;
  case Kind::BarrierWait:
    return awaitBarrier(wave, site);
  case Kind::Scalar:
  case Kind::End:
    break;
  }
  if (site.spins)
    stallUntil(wave, site, Reason::Spin, wave.time + cycles);
  else
    wave.time += cycles;
}

void Unit::issueLds(Wave &wave, const Site &site) {
  const Completions &counter = wave.counters[size_t(Counter::Lds)];
  stallUntil(wave, site, Reason::LdsBusy,
             std::max(counter.timeAt(mostLdsOperations - 1), ldsFreeAt - parameters.queueCycles));
  ldsFreeAt = std::max(ldsFreeAt, wave.time) + site.cost.ldsCycles;
  complete(wave, site, ldsFreeAt + site.cost.latency);
}

void Unit::issueMemory(Wave &wave, const Site &site) {
  const Cost &cost = site.cost;
  double arrival = wave.time;
  const Completions &counter = wave.counters[size_t(site.counter)];
  stallUntil(wave, site, Reason::MemoryBusy, counter.timeAt(Completions::capacity - 2));
  // The tensor mover works through its copies by itself.
  if (site.counter != Counter::Tensor)
    stallUntil(wave, site, Reason::MemoryBusy, l1FreeAt - parameters.queueCycles);

  // Room is made byte by byte, so that the time does not jump as the limit changes.
  double start = std::max(l1FreeAt, wave.time);
  bytesInFlight += cost.l2Bytes;
  while (bytesInFlight > parameters.bytesInFlight && !transfers.empty()) {
    auto &[done, bytes] = transfers.front();
    double freed = std::min(bytes, bytesInFlight - parameters.bytesInFlight);
    start = std::max(start, done);
    bytesInFlight -= freed;
    bytes -= freed;
    if (bytes > 0)
      break;
    transfers.pop_front();
  }
  l1FreeAt = start + cost.l1Cycles;
  if (cost.ldsCycles > 0)
    ldsFreeAt = std::max(ldsFreeAt, arrival) + cost.ldsCycles;

  // The shared pipes are booked on arrival: a booking far ahead would keep other units out.
  double done = std::max(l1FreeAt, setup.memory->carry(arrival, cost)) + cost.latency;
  if (cost.l2Bytes > 0)
    transfers.emplace_back(done, cost.l2Bytes);
  complete(wave, site, done);
}

void Unit::complete(Wave &wave, const Site &site, double time) {
  Completions &counter = wave.counters[size_t(site.counter)];
  time = std::max(time, counter.timeAt(0));
  counter.times[counter.issued++ % Completions::capacity] = time;
}

void Unit::signal(Wave &wave) {
  Group &group = *wave.group;
  ++wave.signals;
  ++group.signals;
  completeBarrier(group, wave.time);
}

void Unit::completeBarrier(Group &group, double time) {
  if (group.signals == 0 || group.signals < group.liveWaves)
    return;
  group.signals = 0;
  ++group.completedBarriers;
  group.releaseTime = time + parameters.barrierCycles;
  for (Wave &wave : group.waves)
    if (std::exchange(wave.isAtBarrier, false))
      stallUntil(wave, wave.site[-1], Reason::Barrier, group.releaseTime);
  hasWoken = true;
}

void Unit::awaitBarrier(Wave &wave, const Site &site) {
  if (wave.group->completedBarriers < wave.signals)
    wave.isAtBarrier = true;
  else
    stallUntil(wave, site, Reason::Barrier, wave.group->releaseTime);
}

void Unit::end(Wave &wave, const Site &site) {
  Group &group = *wave.group;
  --group.liveWaves;
  group.signals -= group.completedBarriers < wave.signals;
  completeBarrier(group, wave.time);
  for (const Completions &counter : wave.counters)
    stallUntil(wave, site, Reason::MemoryWait, counter.timeAt(0));
  wave.hasEnded = true;
  --wave.simd->waves;
  std::erase(waves, &wave);
  unsettle();
  finishSegment(wave);

  if (setup.tally)
    setup.tally->waveCycles += wave.time + skipped - group.startTime;
  if (setup.timeline && setup.tracesWaves)
    setup.timeline->addLife({group.job.id, int(wave.index)}, setup.index, group.startTime,
                            wave.time + skipped);
  group.endTime = std::max(group.endTime, wave.time);
  if (group.liveWaves == 0)
    retire(group);
}

void Unit::retire(Group &group) {
  Job job = std::move(group.job);
  double time = group.endTime;
  if (setup.timeline)
    setup.timeline->addLife({job.id, Timeline::wholeWorkgroup}, setup.index, group.startTime,
                            time + skipped);
  groups.remove_if([&](const Group &other) { return &other == &group; });
  setup.onEnd(*this, job, time);
}

void Unit::account(Wave &wave, const Site &site, Reason reason, double until) {
  if (site.spins)
    reason = Reason::Spin;
  setup.tally->add(site, reason, (until - wave.time) * wave.weight);
  if (setup.timeline && (setup.tracesWaves || site.spins))
    setup.timeline->addStall({wave.group->job.id, int(wave.index)}, site, reason,
                             wave.time + skipped, until + skipped);
}

void Unit::unsettle() {
  if (!setup.skipsTrips)
    return;
  isMarked = false;
  for (Wave *wave : waves)
    wave->steadyTrips = 0;
}

/// Once every wave has been going round its loop for a while, measures how long a trip takes, and
/// takes most of the remaining trips out of the paths. The clock stays, and `skipped` grows.
void Unit::skipSettledTrips() {
  constexpr unsigned settlingTrips = 3;
  constexpr unsigned measuredTrips = 2;
  auto isSettled = [&](const Wave *wave) {
    return wave->steadyTrips >= (isMarked ? wave->markedTrips + measuredTrips : settlingTrips);
  };
  if (waves.empty() || !std::ranges::all_of(waves, isSettled))
    return;
  if (!std::exchange(isMarked, true)) {
    for (Wave *wave : waves) {
      wave->markedTrips = wave->steadyTrips;
      wave->markedTime = wave->lastTripTime;
    }
    return;
  }

  auto runOf = [](const Wave &wave) { return wave.group->job.paths[wave.index][wave.run]; };
  auto periodOf = [](const Wave &wave) {
    return (wave.lastTripTime - wave.markedTime) / (wave.steadyTrips - wave.markedTrips);
  };
  // The current trip stays, and so does the one that stands for the skipped ones in the tally.
  auto spareTripsOf = [&](const Wave &wave) { return double(runOf(wave).trips - wave.trip) - 2; };
  double span = INFINITY;
  for (const Wave *wave : waves) {
    const Wave &leader = *std::ranges::find(wave->group->waves, false, &Wave::hasEnded);
    bool keepsStep = runOf(*wave).segment->barriers == runOf(leader).segment->barriers;
    span = std::min(span, keepsStep ? spareTripsOf(*wave) * periodOf(*wave) : 0);
  }

  double waveCycles = 0;
  for (Group &group : groups) {
    double trips = INFINITY;
    for (const Wave &wave : group.waves)
      if (!wave.hasEnded)
        trips = std::min({trips, std::round(span / periodOf(wave)), spareTripsOf(wave)});
    for (Wave &wave : group.waves) {
      if (wave.hasEnded || trips <= 0)
        continue;
      wave.trip += uint64_t(trips);
      wave.nextWeight += trips;
      waveCycles += trips * periodOf(wave);
    }
  }
  double cycles = waveCycles / waves.size();
  if (setup.timeline && cycles > 0)
    for (const Wave *wave : waves)
      setup.timeline->addSkippedTrips({wave->group->job.id, int(wave->index)},
                                      uint64_t(wave->nextWeight - 1), wave->time + skipped,
                                      wave->time + skipped + cycles);
  skipped += cycles;
  unsettle();
}

} // namespace flyc::emu::timing
