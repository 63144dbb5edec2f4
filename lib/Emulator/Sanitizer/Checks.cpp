// Stamps accesses, and hands them to the shadow of their space.
#include "Emulator/Sanitizer/Checks.h"

#include "Emulator/Core/Cluster.h"
#include "Emulator/Sanitizer/GlobalLog.h"
#include "Emulator/Sanitizer/LdsShadow.h"

#include <utility>

namespace flyc::emu {
namespace {

Stamp stampOf(const ResidentWave &wave, Space space, AccessKind kind, Queue queue, Scope scope) {
  bool needsNoWait = space == Space::Global && queue == Queue::Vector && isa::isGfx9(wave.arch);
  return {.group = groupOf(*wave.grid, wave.cluster->index()),
          .time = wave.queue(queue).issued,
          .pc = wave.current->pc,
          .wave = uint16_t(wave.indexInCluster),
          .slot = uint8_t(needsNoWait ? issuedSlot : unsigned(queue)),
          .kind = kind,
          .scope = scope};
}

void check(ResidentWave &wave, Space space, Access access) {
  if (access.stamp.kind != AccessKind::Write)
    access.data = nullptr;
  if (space == Space::Lds)
    wave.workgroup->shadow->check(wave, access);
  else
    wave.cluster->globalLog->record(wave, access);
}

/// Null if an access of this size and scope cannot be one of a flag.
Flags *flagsFor(ResidentWave &wave, Space space, const Stamp &stamp, unsigned bytes) {
  if (bytes > sizeof(uint64_t) || stamp.kind == AccessKind::Accumulate)
    return nullptr;
  if (space == Space::Global) {
    bool isFlag = stamp.scope != Scope::None && wave.program().communicates();
    return isFlag ? &wave.cluster->globalLog->shadow.flags : nullptr;
  }
  // An atomic store to LDS looks like any other.
  bool isFlag = stamp.scope != Scope::None ||
                (stamp.kind == AccessKind::Write && stamp.slot == unsigned(Queue::Lds));
  return isFlag && wave.program().pollsLds() ? &wave.workgroup->shadow->flags : nullptr;
}

/// What other processes do is out of sight, so any flag in memory that they share may pass on what
/// any other was told. All such flags count as one, which can hide a race but never invents one.
bool isSeenElsewhere(const ResidentWave &wave, uint64_t address) {
  const Allocation *allocation = wave.grid->memory->find(address, 1);
  return allocation && allocation->isShared();
}

void synchronize(ResidentWave &wave, Space space, const Stamp &stamp, Flags &flags,
                 std::span<const uint64_t> addresses, LaneMask lanes, InFlight *result) {
  Flags::Published knowledge;
  if (stamp.kind != AccessKind::Read)
    knowledge = publish(wave, stamp.scope, space == Space::Lds);
  std::optional<uint64_t> previous;
  forEachLane(lanes, [&](unsigned lane) {
    uint64_t address = addresses[lane];
    if (std::exchange(previous, address) == address)
      return;
    bool isShared = space == Space::Global && isSeenElsewhere(wave, address);
    uint64_t flag = isShared ? 0 : address;
    if (result)
      flags.read(flag, *result);
    if (stamp.kind == AccessKind::Write && !isShared)
      flags.write(flag, knowledge);
    else if (stamp.kind != AccessKind::Read)
      flags.update(flag, knowledge);
  });
}

} // namespace

void checkLanes(ResidentWave &wave, Space space, AccessKind kind, const LaneAccess &access,
                InFlight *result) {
  Stamp stamp = stampOf(wave, space, kind, access.queue, access.scope);
  stamp.laneBytes = access.bytes;
  if (Flags *flags = flagsFor(wave, space, stamp, access.bytes)) {
    synchronize(wave, space, stamp, *flags, access.address, access.lanes, result);
    stamp.observes = result != nullptr;
  }
  if (wave.current->readRole != ReadRole::Plain)
    return;

  std::array<Run, maxLanes> runs;
  Run *end = runs.data();
  forEachRun(access, [&](unsigned lane, uint32_t bytes) {
    *end++ = {access.address[lane], bytes, lane * access.stride, lane};
  });
  check(wave, space, {stamp, {runs.data(), end}, access.data});
}

void checkScalar(ResidentWave &wave, AccessKind kind, Scope scope, const Run &run,
                 InFlight &operation) {
  const std::vector<std::byte> &constants = wave.grid->constants;
  if (run.address - addressOf(constants.data()) < constants.size() ||
      wave.current->readRole != ReadRole::Plain)
    return;
  Stamp stamp = stampOf(wave, Space::Global, kind, Queue::Scalar, scope);
  if (Flags *flags = flagsFor(wave, Space::Global, stamp, run.bytes))
    synchronize(wave, Space::Global, stamp, *flags, {&run.address, 1}, 1,
                kind == AccessKind::Read ? &operation : nullptr);
  check(wave, Space::Global, {stamp, {&run, 1}, operation.bytes()});
}

void checkRuns(ResidentWave &wave, Space space, AccessKind kind, Queue queue,
               std::span<const Run> runs, const std::byte *data) {
  check(wave, space, {stampOf(wave, space, kind, queue, Scope::None), runs, data});
}

void noteLdsArrival(ResidentWave &wave, uint32_t address) {
  wave.workgroup->shadow->flags.update(address, publish(wave, Scope::Workgroup, false));
}

} // namespace flyc::emu
