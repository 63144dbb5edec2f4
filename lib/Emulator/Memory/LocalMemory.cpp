// Accesses to a workgroup's LDS and to a wave's scratch.
#include "Emulator/Core/Cluster.h"
#include "Emulator/Memory/Access.h"
#include "Emulator/Sanitizer/Checks.h"

#include <fmt/core.h>

#include <algorithm>

namespace flyc::emu {
namespace {

uint64_t ldsBase(const ResidentWave &wave) { return addressOf(wave.workgroup->lds.data()); }

void admitLds(ResidentWave &wave, LaneAccess &access) {
  if (access.liesWithin(0, wave.workgroup->lds.size()))
    return;
  forEachLane(access.lanes, [&](unsigned lane) {
    if (!admitLdsRange(wave, access.address[lane], access.bytes, lane))
      access.lanes &= ~(LaneMask(1) << lane);
  });
}

/// Checks the access, and grows the wave's scratch to hold it.
void admitScratch(ResidentWave &wave, const LaneAccess &access) {
  if (access.liesWithin(0, wave.scratch.size() / wave.size * 4))
    return;
  constexpr uint64_t dynamicStackBytes = 64 << 10;
  const isa::KernelDescriptor &descriptor = wave.program().descriptor();
  uint64_t limit = descriptor.scratchBytes + (descriptor.usesDynamicStack ? dynamicStackBytes : 0);
  forEachLane(access.lanes, [&](unsigned lane) {
    uint64_t end = access.address[lane] + access.bytes;
    if (end > limit)
      throwFinding(wave, Finding::OutOfBounds,
                   fmt::format("access of {} bytes at scratch address {}, but a lane has {} bytes",
                               access.bytes, int32_t(access.address[lane]), limit),
                   lane);
    wave.scratch.resize(std::max<size_t>(wave.scratch.size(), (end + 3) / 4 * wave.size), ~0U);
  });
}

/// Calls `copy(data, scratch, bytes)` for each aligned dword of the access, or else each byte.
template <typename Copy>
void forEachScratchPiece(ResidentWave &wave, const LaneAccess &access, Copy copy) {
  admitScratch(wave, access);
  size_t rowBytes = size_t(4) * wave.size;
  size_t bytes = access.bytes;
  forEachLane(access.lanes, [&, rowBytes, bytes](unsigned lane) {
    auto *column = reinterpret_cast<std::byte *>(&wave.scratch[lane]);
    std::byte *data = access.dataOf(lane);
    uint64_t address = access.address[lane];
    if ((address | bytes) % 4 == 0)
      for (size_t i = 0; i < bytes; i += 4)
        copy(data + i, column + (address + i) / 4 * rowBytes, 4);
    else
      for (size_t i = 0; i < bytes; ++i)
        copy(data + i, column + (address + i) / 4 * rowBytes + (address + i) % 4, 1);
  });
}

} // namespace

bool admitLdsRange(ResidentWave &wave, uint64_t address, uint64_t bytes,
                   std::optional<unsigned> lane) {
  size_t size = wave.workgroup->lds.size();
  if (address + bytes <= size)
    return true;
  if (wave.sanitize)
    throwFinding(wave, Finding::OutOfBounds,
                 fmt::format("access of {} bytes at LDS address {}, but the workgroup has {} bytes",
                             bytes, int32_t(address), size),
                 lane);
  return false;
}

void loadLds(ResidentWave &wave, LaneAccess &access, InFlight &load) {
  admitLds(wave, access);
  copyLanesIn(access, ldsBase(wave));
  if (wave.current->readRole == ReadRole::Spin) {
    access.scope = Scope::Workgroup;
    wave.poll();
  }
  if (wave.sanitize)
    checkLanes(wave, Space::Lds, AccessKind::Read, access, &load);
}

void storeLds(ResidentWave &wave, LaneAccess &access) {
  admitLds(wave, access);
  copyLanesOut(access, ldsBase(wave));
  if (wave.sanitize)
    checkLanes(wave, Space::Lds, AccessKind::Write, access, nullptr);
}

void storeLdsLater(ResidentWave &wave, LaneAccess &access, InFlight &load) {
  admitLds(wave, access);
  load.effect = InFlight::Effect::WriteLds;
  forEachRun(access, [&](unsigned lane, uint32_t bytes) {
    load.pieces.push_back({uint32_t(access.address[lane]), lane * access.stride, bytes});
  });
  if (wave.sanitize)
    checkLanes(wave, Space::Lds, AccessKind::Write, access, nullptr);
}

void updateLds(ResidentWave &wave, LaneAccess &access, const LaneUpdate &update) {
  admitLds(wave, access);
  const AtomicOperation &operation = update.operation;
  bool anyChanged = false;
  forEachLane(access.lanes, [&](unsigned lane) {
    std::byte *place = &wave.workgroup->lds[access.address[lane]];
    uint64_t old = 0;
    std::memcpy(&old, place, access.bytes);
    uint64_t second = operation.hasSecondOperand ? update.secondOperand[lane] : 0;
    uint64_t value = operation.combine(old, update.operand[lane], second);
    anyChanged = anyChanged || value != old;
    std::memcpy(place, &value, access.bytes);
    std::memcpy(access.dataOf(lane), &old, access.bytes);
  });
  if (!anyChanged && update.result)
    wave.poll();
  access.scope = Scope::Workgroup;
  if (wave.sanitize)
    checkLanes(wave, Space::Lds, operation.isFloat ? AccessKind::Accumulate : AccessKind::Update,
               access, update.result);
}

void arriveOnLdsBarrier(ResidentWave &wave, uint32_t address) {
  uint64_t state = 0;
  if (uint64_t(address) + sizeof state > wave.workgroup->lds.size())
    return;
  std::byte *place = &wave.workgroup->lds[address];
  std::memcpy(&state, place, sizeof state);
  state = arriveOnBarrierObject(state, 1);
  std::memcpy(place, &state, sizeof state);
  if (wave.sanitize)
    noteLdsArrival(wave, address);
}

void loadScratch(ResidentWave &wave, const LaneAccess &access) {
  forEachScratchPiece(wave, access, [](std::byte *data, const std::byte *scratch, size_t bytes) {
    std::memcpy(data, scratch, bytes);
  });
}

void storeScratch(ResidentWave &wave, const LaneAccess &access) {
  forEachScratchPiece(wave, access, [](const std::byte *data, std::byte *scratch, size_t bytes) {
    std::memcpy(scratch, data, bytes);
  });
}

} // namespace flyc::emu
