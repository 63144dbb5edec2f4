// Simulates every unit of every rank. A wave executes ahead only as far as its next atomic or flag,
// and goes on when simulated time gets there. So tickets, queues and spin waits come out as they
// would on hardware of this speed.
#include "Emulator/Core/Machine.h"
#include "Emulator/Timing/Operation.h"
#include "Emulator/Timing/Recorder.h"
#include "Emulator/Timing/Unit.h"
#include "Support/Fail.h"

#include <algorithm>

namespace flyc::emu::timing {
namespace {

/// Units take turns of this many cycles, which is less than any round trip between them.
constexpr double turnCycles = 512;
/// One workgroup in this many is observed in full.
constexpr uint64_t observedStride = 17;
/// So many units of each rank show all their waves in a trace.
constexpr unsigned tracedUnits = 2;

/// One launch on one rank.
class LiveLaunch {
public:
  LiveLaunch(const Grid &grid, const Product &product, unsigned peers,
             const EstimateOptions &options, double time);

  void runUntil(double limit);
  bool hasEnded() const { return resident.empty(); }
  /// What it wrote is still needed for the report; its units and registers are not.
  void release();
  LaunchEstimate report(double stretch) const;
  Fault describeDeadlock() const { return resident.begin()->second->describeDeadlock(); }

  Code code;
  Timeline timeline{code};
  Load load;
  double startTime;
  double endTime;
  /// When a wave last did more than poll.
  double progressTime;

private:
  void admitNext(Unit &unit, unsigned die, double time);
  void retire(const Job &job, double time);

  const Grid &grid;
  const Product &product;
  unsigned peers;
  bool skims;
  unsigned perUnit;
  MemorySystem memory;
  std::optional<SharedCaches> caches;
  Tally tally;
  std::deque<Unit> units;
  /// Dies take workgroups in turn, so each has its own next one.
  std::vector<uint64_t> nextOfDie;
  std::map<uint64_t, std::unique_ptr<Recorder>> resident;
  std::vector<std::unique_ptr<Recorder>> spare;
  std::map<const Segment *, double> trips;
};

LiveLaunch::LiveLaunch(const Grid &grid, const Product &product, unsigned peers,
                       const EstimateOptions &options, double time)
    : code(grid.dispatch.program), startTime(time), endTime(time), progressTime(time), grid(grid),
      product(product), peers(peers), skims(!options.everyTrip),
      perUnit(workgroupsPerUnit(product.arch, grid.dispatch.program->descriptor(),
                                grid.dispatch.wavesPerWorkgroup(), grid.dispatch.ldsBytes())),
      memory(product, 1, peers, turnCycles), caches(std::in_place, product.dies, 15) {
  if (grid.dispatch.hasClusters)
    fail("a whole grid of clusters cannot be simulated; estimate a sample of it");
  // A line stays for as long as memory would take to fill the cache.
  caches->followsFirstLines = true;
  caches->l2Lifetime = product.l2BytesPerDie * product.dies * memory.memory.cyclesPerByte;
  caches->lastLifetime = product.lastCacheBytes * memory.memory.cyclesPerByte;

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
                                   .timeline = options.trace ? &timeline : nullptr,
                                   .tracesWaves = i < tracedUnits,
                                   .index = i,
                                   .onEnd = onEnd});
  }
  const Parameters &parameters = product.parameters;
  double firstWaveTime = time + parameters.launchMicroseconds * 1e3 * parameters.gigahertz;
  for (unsigned round = 0; round < perUnit; ++round)
    for (unsigned i = 0; i < product.units; ++i)
      admitNext(units[i], i % product.dies, firstWaveTime);
}

void LiveLaunch::admitNext(Unit &unit, unsigned die, double time) {
  uint64_t id = nextOfDie[die];
  if (id >= grid.dispatch.workgroups.volume())
    return;
  nextOfDie[die] += product.dies;
  if (spare.empty())
    spare.push_back(std::make_unique<Recorder>(grid, code));
  Recorder &recorder = *(resident[id] = std::move(spare.back()));
  spare.pop_back();

  caches->now = time;
  recorder.start(id, {.observes = id % observedStride == 0,
                      .caches = &*caches,
                      .die = die,
                      .stopsToSynchronize = true,
                      .skims = skims,
                      .parameters = &product.parameters});
  recorder.run();
  auto extend = [this, &recorder](unsigned wave, double now) {
    caches->now = now;
    recorder.resume(wave);
  };
  unit.admit({id, recorder.paths(), extend}, time);
}

void LiveLaunch::retire(const Job &job, double time) {
  for (const Path &path : job.paths)
    for (const Run &run : path)
      trips[run.segment] += run.trips;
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

void LiveLaunch::release() {
  for (const auto &[segment, count] : trips)
    load.add(*segment, count);
  units.clear();
  spare.clear();
  caches.reset();
}

LaunchEstimate LiveLaunch::report(double stretch) const {
  LaunchEstimate launch{.name = code.program().kernel().name};
  launch.gigahertz = product.parameters.gigahertz / stretch;
  launch.microseconds = (endTime - startTime) / launch.gigahertz / 1e3;
  launch.workgroups = launch.sampledWorkgroups = grid.dispatch.workgroups.volume();
  launch.workgroupsPerUnit = perUnit;
  explain(launch, code, product, load, tally, std::min<int64_t>(launch.workgroups, product.units),
          peers);
  return launch;
}

/// One device's way through its commands.
class Rank {
public:
  Rank(const Commands &commands, const Product &product, unsigned peers,
       const EstimateOptions &options)
      : commands(commands), product(product), peers(peers), options(options) {}

  void runUntil(double limit) {
    while (!hasEnded() && time < limit) {
      const Command &command = commands[next];
      if (!command.grid) {
        if (command.bytes < bulkFillBytes)
          command.action();
        time +=
            estimateFill(command.bytes, product).microseconds * 1e3 * product.parameters.gigahertz;
        launches.emplace_back();
        ++next;
        continue;
      }
      if (launches.size() == next)
        launches.push_back(
            std::make_unique<LiveLaunch>(*command.grid, product, peers, options, time));
      LiveLaunch &launch = *launches.back();
      launch.runUntil(limit);
      if (!launch.hasEnded())
        return;
      launch.release();
      time = launch.endTime;
      matrixCycles += launch.load.matrixCycles;
      ++next;
    }
  }

  bool hasEnded() const { return next == commands.size(); }
  const LiveLaunch *running() const {
    return launches.size() > next ? launches.back().get() : nullptr;
  }

  const Commands &commands;
  /// One for each command that has started; null for a fill.
  std::vector<std::unique_ptr<LiveLaunch>> launches;
  /// The end of the last command that has ended.
  double time = 0;
  double matrixCycles = 0;

private:
  const Product &product;
  unsigned peers;
  const EstimateOptions &options;
  size_t next = 0;
};

void runToEnd(std::span<Rank> ranks) {
  constexpr double patienceCycles = 200000;
  for (double limit = turnCycles; !std::ranges::all_of(ranks, &Rank::hasEnded);
       limit += turnCycles) {
    double progressTime = 0;
    const LiveLaunch *stuck = nullptr;
    for (Rank &rank : ranks) {
      rank.runUntil(limit);
      const LiveLaunch *launch = rank.running();
      progressTime = std::max(progressTime, launch ? launch->progressTime : rank.time);
      stuck = stuck ? stuck : launch;
    }
    if (stuck && limit > progressTime + patienceCycles)
      throw stuck->describeDeadlock();
  }
}

} // namespace

Estimate simulateWhole(std::span<const Commands> commands, const Product &product,
                       const EstimateOptions &options) {
  std::vector<Rank> ranks;
  ranks.reserve(commands.size());
  for (const Commands &own : commands)
    ranks.emplace_back(own, product, commands.size() - 1, options);
  runToEnd(ranks);

  // Ranks wait for each other, so all get one clock.
  double cycles = 1, matrixCycles = 0;
  for (const Rank &rank : ranks) {
    cycles = std::max(cycles, rank.time);
    matrixCycles += rank.matrixCycles / ranks.size();
  }
  double stretch = stretchOf(product, matrixCycles, cycles);
  double microsecondsPerCycle = stretch / product.parameters.gigahertz / 1e3;

  Estimate result{.microseconds = cycles * microsecondsPerCycle};
  for (size_t r = 0; r < ranks.size(); ++r)
    for (size_t i = 0; i < commands[r].size(); ++i) {
      const LiveLaunch *live = ranks[r].launches[i].get();
      LaunchEstimate &launch = result.launches.emplace_back(
          live ? live->report(stretch) : estimateFill(commands[r][i].bytes, product));
      launch.rank = r;
      if (live && options.trace)
        live->timeline.write(result.trace, result.launches.size(),
                             fmt::format("rank {}: {}", r, launch.name), 0, microsecondsPerCycle);
    }
  return result;
}

} // namespace flyc::emu::timing
