// Accesses to global memory. No byte is touched before its allocation has been found.
#include "Emulator/Core/Cluster.h"
#include "Emulator/Memory/Access.h"
#include "Emulator/Sanitizer/Checks.h"

#include <fmt/core.h>

#include <algorithm>

namespace flyc::emu {
namespace {

bool isConstant(const Grid &grid, uint64_t address, uint64_t bytes) {
  uint64_t offset = address - addressOf(grid.constants.data());
  return offset <= grid.constants.size() && bytes <= grid.constants.size() - offset;
}

bool isReachable(const Grid &grid, const Allocation &allocation) {
  return allocation.device < 0 || allocation.device == grid.device ||
         (grid.peers >> allocation.device & 1);
}

/// Null if the kernel may not access the whole range in this way.
Statistics::Traffic *findTraffic(ResidentWave &wave, uint64_t address, uint64_t bytes,
                                 bool isWrite) {
  wave.cluster->territory.add(address);
  std::vector<Statistics::Traffic> &known = wave.cluster->statistics.traffic;
  auto traffic = std::ranges::find_if(
      known, [&](const auto &entry) { return entry.allocation->contains(address, bytes); });
  if (traffic == known.end()) {
    Allocation *allocation = wave.grid->memory->find(address, bytes);
    if (!allocation || !isReachable(*wave.grid, *allocation))
      return nullptr;
    traffic = known.insert(traffic, {allocation});
  }
  return isWrite && traffic->allocation->isReadOnly ? nullptr : &*traffic;
}

std::string explainRefusal(const Grid &grid, uint64_t address, uint64_t bytes, bool isWrite) {
  std::string access = fmt::format("{} of {} bytes", isWrite ? "write" : "read", bytes);
  if (isConstant(grid, address, 1))
    return access + (isWrite ? " to the kernel's arguments" : " beyond the kernel's arguments");
  const Allocation *allocation = grid.memory->nearest(address);
  if (!allocation)
    return fmt::format("{} at {:#x}, which is in no allocation", access, address);
  access += fmt::format(" at offset {} of an allocation of {} bytes",
                        int64_t(address - allocation->begin), allocation->size);
  if (!allocation->contains(address, bytes))
    return access;
  if (!isReachable(grid, *allocation))
    return fmt::format("{} on device {}, to which peer access is not enabled", access,
                       allocation->device);
  return access + ", which is read-only";
}

/// Neighbouring lanes share a cache line. Lines count from the allocation's start, because its
/// address varies from run to run.
void countLoad(Statistics::Traffic &traffic, const LaneAccess &access) {
  constexpr uint64_t lineBytes = 128;
  uint64_t previous = UINT64_MAX;
  forEachLane(access.lanes, [&](unsigned lane) {
    uint64_t offset = access.address[lane] - traffic.allocation->begin;
    uint64_t first = offset / lineBytes, last = (offset + access.bytes - 1) / lineBytes;
    traffic.linesRead += last - first + (first == previous ? 0 : 1);
    previous = last;
  });
  ++traffic.vectorLoads;
}

/// Nearly always one allocation holds every lane, and one look-up does.
void admit(ResidentWave &wave, const LaneAccess &access, bool isWrite) {
  Statistics::Traffic *traffic =
      findTraffic(wave, access.address[std::countr_zero(access.lanes)], 1, isWrite);
  if (traffic && access.clipped == 0 &&
      access.liesWithin(traffic->allocation->begin, traffic->allocation->size)) {
    (isWrite ? traffic->bytesWritten : traffic->bytesRead) +=
        uint64_t(std::popcount(access.lanes)) * access.bytes;
    if (wave.sanitize && !isWrite)
      countLoad(*traffic, access);
    if (wave.observer)
      wave.observer->noteGlobal(*traffic->allocation, access);
    return;
  }
  forEachLane(access.lanes, [&](unsigned lane) {
    admitGlobalRange(wave, access.address[lane], access.bytesOf(lane), isWrite, lane);
  });
}

/// Each lane's data is what it has read.
void watchIfPolling(ResidentWave &wave, const LaneAccess &access) {
  Watch &watch = wave.cluster->watch;
  if (!wave.turn.polled)
    return watch.disturb();
  forEachLane(access.lanes, [&](unsigned lane) {
    watch.add(pointerTo(access.address[lane]), {access.dataOf(lane), access.bytesOf(lane)});
  });
}

} // namespace

void admitGlobalRange(ResidentWave &wave, uint64_t address, uint64_t bytes, bool isWrite,
                      std::optional<unsigned> lane) {
  if (!isWrite && isConstant(*wave.grid, address, bytes))
    return;
  Statistics::Traffic *traffic = findTraffic(wave, address, bytes, isWrite);
  if (!traffic)
    throwFinding(wave, Finding::OutOfBounds, explainRefusal(*wave.grid, address, bytes, isWrite),
                 lane);
  (isWrite ? traffic->bytesWritten : traffic->bytesRead) += bytes;
  if (wave.observer)
    wave.observer->noteGlobal(*traffic->allocation, address, bytes);
}

void loadGlobal(ResidentWave &wave, const LaneAccess &access, InFlight &load) {
  if (access.lanes == 0)
    return;
  admit(wave, access, false);
  copyLanesIn(access, 0);
  wave.turn.worked = true;
  if (access.scope != Scope::None)
    wave.noteCoherentLoad(access.address[std::countr_zero(access.lanes)]);
  watchIfPolling(wave, access);
  if (wave.sanitize)
    checkLanes(wave, Space::Global, AccessKind::Read, access, &load);
}

void storeGlobal(ResidentWave &wave, const LaneAccess &access) {
  if (access.lanes == 0)
    return;
  admit(wave, access, true);
  copyLanesOut(access, 0);
  wave.turn.changedMemory = true;
  if (wave.sanitize)
    checkLanes(wave, Space::Global, AccessKind::Write, access, nullptr);
}

void updateGlobal(ResidentWave &wave, const LaneAccess &access, const LaneUpdate &update) {
  if (access.lanes == 0)
    return;
  admit(wave, access, true);
  bool anyChanged = false;
  forEachLane(access.lanes, [&](unsigned lane) {
    if (access.address[lane] % access.bytes != 0)
      throwFinding(wave, Finding::Other,
                   fmt::format("an atomic's address must be a multiple of {}", access.bytes), lane);
    const AtomicOperation &operation = update.operation;
    uint64_t operand = update.operand[lane];
    uint64_t second = operation.hasSecondOperand ? update.secondOperand[lane] : 0;
    uint64_t old = operation.apply(pointerTo(access.address[lane]), operand, second);
    anyChanged = anyChanged || operation.combine(old, operand, second) != old;
    std::memcpy(access.dataOf(lane), &old, access.bytes);
  });
  if (anyChanged || !update.result)
    wave.turn.changedMemory = true;
  else
    wave.poll();
  watchIfPolling(wave, access);
  if (wave.sanitize)
    checkLanes(wave, Space::Global,
               update.operation.isFloat ? AccessKind::Accumulate : AccessKind::Update, access,
               update.result);
}

} // namespace flyc::emu
