// Workgroup, named and cluster barriers.
#include "Emulator/Core/Barriers.h"

#include "Emulator/Core/Cluster.h"
#include "Emulator/Core/Operands.h"
#include "Emulator/Sanitizer/Ordering.h"
#include "Support/Fail.h"

#include <utility>

namespace flyc::emu {
namespace {

using Status = ResidentWave::Status;

constexpr int workgroupBarrierId = -1;
constexpr int clusterBarrierId = -3;

/// A barrier instruction's operand: a constant id, or M0 with the id and a count of members.
struct BarrierOperand {
  int id = 0;
  unsigned members = 0;
};

BarrierOperand barrierOperand(const Wave &wave, const Op &op) {
  uint32_t value = readScalar(wave, op.src[0]);
  if (op.src[0].file == File::Constant)
    return {int16_t(value)};
  return {int(value & 0x3f), value >> 16 & 0x7f};
}

BarrierKind kindOf(int id) {
  if (id == workgroupBarrierId)
    return BarrierKind::Workgroup;
  if (id == clusterBarrierId)
    return BarrierKind::Cluster;
  if (id < 0 || id > int(Workgroup::namedBarrierCount))
    fail("a kernel has no barrier {}", id);
  return BarrierKind::Named;
}

Barrier &barrierOf(ResidentWave &wave, int id) {
  switch (kindOf(id)) {
  case BarrierKind::Workgroup:
    return wave.workgroup->barrier;
  case BarrierKind::Cluster:
    return wave.cluster->barrier;
  default:
    return wave.workgroup->namedBarriers[id];
  }
}

void pass(ResidentWave &wave, ResidentWave::BarrierLatch &latch) {
  if (latch.view)
    adopt(wave, latch.view);
  latch = {};
}

void completeIfAllSignalled(ResidentWave &wave, int id) {
  Barrier &barrier = barrierOf(wave, id);
  if (barrier.signals == 0 || barrier.signals < barrier.members)
    return;
  BarrierKind kind = kindOf(id);
  std::shared_ptr<const View> view = std::move(barrier.view);
  barrier.signals = 0;
  for (ResidentWave &member :
       kind == BarrierKind::Cluster ? wave.cluster->allWaves() : wave.workgroup->waves) {
    if (kind == BarrierKind::Named && int(member.namedBarrier) != id)
      continue;
    ResidentWave::BarrierLatch &latch = member.latches[size_t(kind)];
    latch = {true, view};
    if (member.status == Status::AtBarrier && member.awaitedBarrier == kind) {
      member.status = Status::Ready;
      pass(member, latch);
    }
  }
}

void signal(ResidentWave &wave, BarrierOperand operand) {
  if (operand.id == 0)
    return;
  Barrier &barrier = barrierOf(wave, operand.id);
  if (operand.id > 0 && operand.members != 0)
    barrier.members = operand.members;
  if (wave.sanitize)
    contribute(wave, barrier.view);
  ++barrier.signals;
  wave.latches[size_t(kindOf(operand.id))].hasSignalled = true;
  completeIfAllSignalled(wave, operand.id);
}

bool hasSignalledWorkgroup(const ResidentWave &wave) {
  return wave.latches[size_t(BarrierKind::Workgroup)].hasSignalled;
}

/// Hardware lets a barrier complete without the waves that have ended, but the languages do not.
void checkNoWaveHasEnded(ResidentWave &waiter) {
  auto waves = waiter.workgroup->waves;
  auto ended = std::ranges::find_if(waves, [](const ResidentWave &wave) {
    return wave.status == Status::Ended && !hasSignalledWorkgroup(wave);
  });
  if (ended == waves.end())
    return;
  Fault fault = makeFault(siteOf(waiter), Finding::Deadlock,
                          fmt::format("mismatched barriers: wave {} ends without reaching this one",
                                      ended->indexInWorkgroup));
  fault.text += waiter.cluster->describeWaves(true);
  throw std::move(fault);
}

void wait(ResidentWave &wave, BarrierKind kind) {
  ResidentWave::BarrierLatch &latch = wave.latches[size_t(kind)];
  if (latch.isComplete)
    return pass(wave, latch);
  wave.status = Status::AtBarrier;
  wave.awaitedBarrier = kind;
}

void signalAndWait(Wave &wave, const Op &) {
  ResidentWave &self = resident(wave);
  if (self.sanitize)
    checkNoWaveHasEnded(self);
  signal(self, {workgroupBarrierId});
  wait(self, BarrierKind::Workgroup);
}

void signalOnly(Wave &wave, const Op &op) {
  ResidentWave &self = resident(wave);
  BarrierOperand operand = barrierOperand(wave, op);
  if (self.sanitize && operand.id == workgroupBarrierId)
    checkNoWaveHasEnded(self);
  signal(self, operand);
}

void signalIsFirst(Wave &wave, const Op &op) {
  int id = barrierOperand(wave, op).id;
  wave.scc = id != 0 && barrierOf(resident(wave), id).signals == 0;
  signalOnly(wave, op);
}

void waitOnly(Wave &wave, const Op &op) {
  ResidentWave &self = resident(wave);
  int id = barrierOperand(wave, op).id;
  // Any id that is not negative means the named barrier that the wave has joined.
  if (id < 0)
    wait(self, kindOf(id));
  else if (self.namedBarrier != 0)
    wait(self, BarrierKind::Named);
}

void initializeNamed(Wave &wave, const Op &op) {
  BarrierOperand operand = barrierOperand(wave, op);
  if (operand.id > 0)
    barrierOf(resident(wave), operand.id) = {.members = wave.m0() >> 16 & 0x7f};
}

void joinNamed(Wave &wave, const Op &op) {
  ResidentWave &self = resident(wave);
  int id = barrierOperand(wave, op).id;
  if (kindOf(id) != BarrierKind::Named)
    return;
  self.namedBarrier = id;
  self.latches[size_t(BarrierKind::Named)] = {};
}

void leaveNamed(Wave &wave, const Op &) {
  ResidentWave &self = resident(wave);
  int id = int(std::exchange(self.namedBarrier, 0));
  Barrier &barrier = barrierOf(self, id);
  if (barrier.members != 0)
    --barrier.members;
  wave.scc = barrier.members == 0;
  completeIfAllSignalled(self, id);
}

void readState(Wave &wave, const Op &op) {
  const Barrier &barrier = barrierOf(resident(wave), barrierOperand(wave, op).id);
  writeScalar(wave, op.dst[0], barrier.signals << 16 | barrier.members << 4 | 1);
}

} // namespace

void leaveBarriers(ResidentWave &wave) {
  Barrier &barrier = wave.workgroup->barrier;
  if (wave.sanitize) {
    for (ResidentWave &other : wave.workgroup->waves)
      if (other.status == Status::AtBarrier && other.awaitedBarrier == BarrierKind::Workgroup)
        checkNoWaveHasEnded(other);
    contribute(wave, barrier.view);
  }
  barrier.signals -= hasSignalledWorkgroup(wave);
  --barrier.members;
  completeIfAllSignalled(wave, workgroupBarrierId);
  if (barrier.members == 0) {
    --wave.cluster->barrier.members;
    completeIfAllSignalled(wave, clusterBarrierId);
  }
}

void addBarrierInstructions(InstructionSet &set) {
  set.add("s_barrier", signalAndWait);
  set.add("s_barrier_signal", signalOnly);
  set.add("s_barrier_signal_isfirst", signalIsFirst);
  set.add("s_barrier_wait", waitOnly);
  set.add("s_barrier_init", initializeNamed);
  set.add("s_barrier_join", joinNamed);
  set.add("s_barrier_leave", leaveNamed);
  set.add("s_get_barrier_state", readState);
}

} // namespace flyc::emu
