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

/// Calls `visit(lane's byte, scratch byte)` for each byte of the access.
template <typename Visit>
void forEachScratchByte(ResidentWave &wave, const LaneAccess &access, Visit visit) {
  constexpr uint64_t dynamicStackBytes = 64 << 10;
  const isa::KernelDescriptor &descriptor = wave.program().descriptor();
  uint64_t limit = descriptor.scratchBytes + (descriptor.usesDynamicStack ? dynamicStackBytes : 0);
  forEachLane(access.lanes, [&](unsigned lane) {
    uint64_t address = access.address[lane];
    uint64_t end = address + access.bytes;
    if (end > limit)
      throwFinding(wave, Finding::OutOfBounds,
                   fmt::format("access of {} bytes at scratch address {}, but a lane has {} bytes",
                               access.bytes, int32_t(address), limit),
                   lane);
    size_t dwords = (end + 3) / 4 * wave.size;
    if (wave.scratch.size() < dwords)
      wave.scratch.resize(dwords, ~0U);
    auto *scratch = reinterpret_cast<std::byte *>(&wave.scratch[lane]);
    for (uint64_t byte = address; byte < end; ++byte)
      visit(access.dataOf(lane)[byte - address], scratch[byte / 4 * 4 * wave.size + byte % 4]);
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
  forEachScratchByte(wave, access, [](std::byte &data, std::byte &scratch) { data = scratch; });
}

void storeScratch(ResidentWave &wave, const LaneAccess &access) {
  forEachScratchByte(wave, access, [](std::byte &data, std::byte &scratch) { scratch = data; });
}

} // namespace flyc::emu
