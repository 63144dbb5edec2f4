// Gives the waves of a cluster their turns.
#include "Emulator/Core/Cluster.h"

#include "Emulator/Core/Interrupt.h"
#include "Emulator/Sanitizer/GlobalLog.h"
#include "Emulator/Sanitizer/LdsShadow.h"
#include "Emulator/Sanitizer/Ordering.h"
#include "Support/Fail.h"

#include <algorithm>
#include <utility>

namespace flyc::emu {

using Status = ResidentWave::Status;

/// Each counts the instructions since a cluster last reached new memory.
constexpr uint64_t stepsBeforeRecording = 1 << 16;
constexpr uint64_t stepsBeforeYielding = 1 << 18;
constexpr uint64_t stepsBeforeYieldingAgain = 1 << 10;

Workgroup::Workgroup() = default;
Workgroup::~Workgroup() = default;

static const Step &entryOf(Program &program) {
  // With preloading, gfx9 code opens with a fallback loader that the firmware skips.
  bool skipsLoader = isa::isGfx9(program.arch()) && program.descriptor().preloadDwords != 0;
  return program.at(program.kernel().entry + (skipsLoader ? 256 : 0));
}

Cluster::Cluster(const Grid &grid, std::unique_ptr<GlobalLog> log)
    : globalLog(std::move(log)), grid(grid), entry(&entryOf(*grid.dispatch.program)),
      waves(grid.dispatch.cluster.volume() * grid.dispatch.wavesPerWorkgroup()),
      workgroups(grid.dispatch.cluster.volume()), order(waves.size()), random(grid.options.seed) {
  unsigned wavesPerWorkgroup = grid.dispatch.wavesPerWorkgroup();
  for (unsigned i = 0; i < workgroups.size(); ++i) {
    Workgroup &workgroup = workgroups[i];
    workgroup.indexInCluster = i;
    workgroup.waves = std::span(waves).subspan(size_t(i) * wavesPerWorkgroup, wavesPerWorkgroup);
    workgroup.lds.resize(grid.dispatch.ldsBytes());
    if (grid.options.sanitize)
      workgroup.shadow = std::make_unique<LdsShadow>(workgroup.lds.size());
  }
  for (unsigned i = 0; i < waves.size(); ++i) {
    ResidentWave &wave = waves[i];
    wave.grid = &grid;
    wave.cluster = this;
    wave.workgroup = &workgroups[i / wavesPerWorkgroup];
    wave.indexInCluster = i;
    wave.indexInWorkgroup = i % wavesPerWorkgroup;
  }
}

Cluster::~Cluster() = default;

void Cluster::start(uint64_t index) {
  clusterIndex = index;
  steps = 0;
  barrier = {.members = unsigned(workgroups.size())};
  deferredFault.reset();
  watch = {};
  territory = {};
  random.seed(
      (grid.options.seed + (index << 32 | uint64_t(grid.device) << 24)) * 0x9e3779b97f4a7c15 >> 32);
  for (Workgroup &workgroup : workgroups) {
    workgroup.id = grid.dispatch.workgroupId(index, workgroup.indexInCluster);
    workgroup.barrier = {.members = unsigned(workgroup.waves.size())};
    workgroup.namedBarriers = {};
    // All ones is a NaN in most formats, so reading unwritten LDS shows in the results.
    std::ranges::fill(workgroup.lds, std::byte(0xff));
    if (workgroup.shadow)
      workgroup.shadow->clear();
  }
  std::shared_ptr<const View> view = grid.options.sanitize ? initialView(grid) : nullptr;
  for (ResidentWave &wave : waves) {
    wave.enter();
    wave.current = wave.next = entry;
    wave.view = view;
    order[wave.indexInCluster] = &wave;
  }
  statistics.waves += waves.size();
}

void Cluster::runWave(ResidentWave &wave) {
  uint64_t before = wave.steps;
  try {
    wave.run();
  } catch (const Error &error) {
    throwFinding(wave, Finding::Other, error.what());
  }
  steps += wave.steps - before;
  statistics.instructions += wave.steps - before;
}

Progress Cluster::run() {
  if (watch.skipsTurn())
    return {.idleSteps = 1, .isAsleep = true};
  try {
    Progress progress = runRounds();
    progress.isAsleep = watch.endTurn(progress.idleSteps != 0);
    if (!progress.isFinished)
      territory.startRecording();
    if (!progress.isFinished || !deferredFault)
      return progress;
  } catch (const Fault &fault) {
    if (!deferredFault || fault.finding == Finding::DataRace)
      throw;
  }
  throw Fault(*deferredFault);
}

Progress Cluster::runRounds() {
  // Otherwise the first workgroup would take the first ticket, and then all that a queue holds.
  bool mayBeOvertaken = grid.options.seed != 0 && grid.dispatch.program->communicates();
  if (mayBeOvertaken && steps == 0 && random() % 2 == 0)
    return {};

  bool anyWorked = false;
  size_t reached = territory.size();
  uint64_t staleSteps = 0;
  uint64_t patience = steps < stepsBeforeYielding ? stepsBeforeYielding : stepsBeforeYieldingAgain;
  while (true) {
    if (isInterrupted())
      throw Interruption();
    if (grid.options.seed != 0)
      for (size_t i = order.size(); i > 1; --i)
        std::swap(order[i - 1], order[random() % i]);

    uint64_t before = steps;
    bool anyPolled = false;
    for (ResidentWave *wave : order) {
      if (wave->status == Status::Ended || wave->status == Status::AtBarrier)
        continue;
      runWave(*wave);
      const ResidentWave::Turn &turn = wave->turn;
      anyPolled |= turn.polled;
      anyWorked |=
          turn.changedMemory || (turn.worked && !turn.polled) || wave->status == Status::Ended;
      if (!turn.polled)
        watch.disturb();
      else
        for (ResidentWave &neighbour : wave->workgroup->waves)
          neighbour.finishSignallingCopies();
    }

    if (std::ranges::all_of(waves, [](auto &wave) { return wave.status == Status::Ended; }))
      return {.isFinished = true};
    if (steps == before) {
      Fault fault = makeFault(siteOf(stuckWave()), Finding::Deadlock,
                              "the waves wait at a barrier that cannot complete");
      fault.text += describeWaves(true);
      throw std::move(fault);
    }
    if (anyPolled)
      return {.idleSteps = anyWorked ? 0 : steps - before};
    if (mayBeOvertaken && anyWorked && random() % 4 == 0)
      return {};

    bool hasReachedMore = std::exchange(reached, territory.size()) != territory.size();
    staleSteps = hasReachedMore ? 0 : staleSteps + steps - before;
    if (staleSteps > grid.options.stepLimit)
      throw describeEndlessLoop();
    if (staleSteps > std::min(stepsBeforeRecording, grid.options.stepLimit / 2))
      territory.startRecording();
    // Not every wait looks like a poll.
    if (staleSteps > patience && grid.dispatch.program->communicates())
      return {};
  }
}

const ResidentWave &Cluster::stuckWave() const {
  auto polling = std::ranges::find(waves, Status::Yielded, &ResidentWave::status);
  if (polling != waves.end())
    return *polling;
  auto running = std::ranges::find(waves, Status::Ready, &ResidentWave::status);
  if (running != waves.end())
    return *running;
  return *std::ranges::find_if(waves, [](auto &wave) { return wave.status != Status::Ended; });
}

Fault Cluster::describeEndlessLoop() const {
  Fault fault = makeFault(siteOf(stuckWave()), Finding::Deadlock,
                          fmt::format("this loop seems endless: {} instructions have reached no "
                                      "new memory and ended no workgroup",
                                      grid.options.stepLimit));
  fault.text += describeWaves(false);
  fault.text += "\n  note: if it does end, raise FLYC_EMULATE_STEP_LIMIT";
  return fault;
}

std::string Cluster::describeWaves(bool includeEnded) const {
  std::string notes;
  for (const ResidentWave &wave : waves)
    if (includeEnded || wave.status != Status::Ended)
      notes += note(siteOf(wave), fmt::format("{}:", activityOf(wave)));
  return notes;
}

std::string_view activityOf(const ResidentWave &wave) {
  if (wave.status == Status::Ended)
    return "ended";
  if (wave.status == Status::AtBarrier)
    return "waiting";
  return wave.turn.polled ? "polling" : "running";
}

} // namespace flyc::emu
