// Gives each resident workgroup a recorder, which its unit resumes as the waves get on.
#include "Emulator/Timing/LiveLaunch.h"

#include "Emulator/Core/Machine.h"
#include "Support/Fail.h"

#include <algorithm>

namespace flyc::emu::timing {
namespace {

/// One workgroup in this many is observed in full.
constexpr uint64_t observedStride = 17;
/// So many units show all their waves in a trace.
constexpr unsigned tracedUnits = 2;

} // namespace

LiveLaunch::LiveLaunch(const Grid &grid, std::unique_ptr<Code> given, const Product &product,
                       unsigned peers, const EstimateOptions &options, double time)
    : grid(grid), code(std::move(given)), product(product), peers(peers), skims(!options.everyTrip),
      perUnit(workgroupsPerUnit(product.arch, grid.dispatch.program->descriptor(),
                                grid.dispatch.wavesPerWorkgroup(), grid.dispatch.ldsBytes())),
      startTime(time), endTime(time), progressTime(time), memory(product, 1, peers, turnCycles),
      caches(product.dies, 15), events(*code, time) {
  if (grid.dispatch.hasClusters)
    fail("a whole grid of clusters cannot be simulated; estimate a sample of it");
  // A line stays for as long as memory would take to fill the cache.
  caches.followsFirstLines = true;
  caches.l2Lifetime = product.l2BytesPerDie * product.dies * memory.memory.cyclesPerByte;
  caches.lastLifetime = product.lastCacheBytes * memory.memory.cyclesPerByte;

  for (unsigned die = 0; die < product.dies; ++die)
    nextOfDie.push_back(die);
  for (unsigned i = 0; i < product.units; ++i) {
    auto onEnd = [this, die = i % product.dies](Unit &unit, const Job &job, double end) {
      retire(job, end);
      admitNext(unit, die, end);
    };
    units.emplace_back(Unit::Setup{.product = &product,
                                   .memory = &memory,
                                   .tally = &tally,
                                   .timeline = options.trace ? &events : nullptr,
                                   .tracesWaves = i < tracedUnits,
                                   .index = i,
                                   .onEnd = onEnd});
  }
  for (unsigned round = 0; round < perUnit; ++round)
    for (unsigned i = 0; i < product.units; ++i)
      admitNext(units[i], i % product.dies, time);
}

void LiveLaunch::admitNext(Unit &unit, unsigned die, double time) {
  uint64_t id = nextOfDie[die];
  if (id >= grid.dispatch.workgroups.volume())
    return;
  nextOfDie[die] += product.dies;
  if (spare.empty())
    spare.push_back(std::make_unique<Recorder>(grid, *code));
  Recorder &recorder = *(resident[id] = std::move(spare.back()));
  spare.pop_back();

  caches.now = time;
  recorder.start(id, {.observes = id % observedStride == 0,
                      .caches = &caches,
                      .die = die,
                      .stopsToSynchronize = true,
                      .skims = skims,
                      .parameters = &product.parameters});
  recorder.run();
  auto extend = [this, &recorder](unsigned wave, double now) {
    caches.now = now;
    recorder.resume(wave);
    if (recorder.takeChangedMemory())
      progressTime = std::max(progressTime, now);
  };
  unit.admit({id, recorder.paths(), extend}, time);
}

void LiveLaunch::retire(const Job &job, double time) {
  for (const Path &path : job.paths)
    for (const Run &run : path) {
      trips.resize(std::max<size_t>(trips.size(), run.segment->index + 1));
      Run &sum = trips[run.segment->index];
      sum = {run.segment, sum.trips + run.trips};
    }
  spare.push_back(std::move(resident.extract(job.id).mapped()));
  endTime = std::max(endTime, time);
}

void LiveLaunch::runUntil(double limit) {
  for (Unit &unit : units) {
    if (unit.nextTime() < limit)
      unit.runUntil(limit);
    progressTime = std::max(progressTime, unit.lastWorkTime());
  }
}

LaunchEstimate LiveLaunch::report() const {
  Load load;
  for (const Run &run : trips)
    if (run.segment)
      load.add(*run.segment, run.trips);
  LaunchEstimate launch = clockLaunch(product, load, endTime - startTime);
  launch.workgroups = launch.sampledWorkgroups = grid.dispatch.workgroups.volume();
  launch.workgroupsPerUnit = perUnit;
  explain(launch, *code, product, load, tally, std::min<int64_t>(launch.workgroups, product.units),
          peers);
  return launch;
}

} // namespace flyc::emu::timing
