// Moves the data of loads and stores between registers, lanes and memory.
#include "Emulator/Memory/Access.h"

#include <algorithm>

namespace flyc::emu {
namespace {

/// As forEachLane, with a counted loop for a whole wave, which is much faster.
template <typename Visit>
void forEachLaneQuickly(LaneMask lanes, Visit visit) {
  if (lanes != ~LaneMask(0) && lanes != UINT32_MAX)
    return forEachLane(lanes, visit);
  for (unsigned lane = 0, count = lanes == UINT32_MAX ? 32 : 64; lane < count; ++lane)
    visit(lane);
}

/// Calls `copy(lane, bytes)`, with `bytes` a constant where it can be, so that no memcpy is called.
template <typename Copy>
void forEachLaneCopy(const LaneAccess &access, Copy copy) {
  auto whole = [&](auto bytes) {
    forEachLaneQuickly(access.lanes & ~access.clipped, [&](unsigned lane) { copy(lane, bytes); });
  };
  switch (access.bytes) {
  case 2:
    whole(std::integral_constant<size_t, 2>());
    break;
  case 4:
    whole(std::integral_constant<size_t, 4>());
    break;
  case 8:
    whole(std::integral_constant<size_t, 8>());
    break;
  case 16:
    whole(std::integral_constant<size_t, 16>());
    break;
  default:
    whole(size_t(access.bytes));
  }
  forEachLane(access.lanes & access.clipped,
              [&](unsigned lane) { copy(lane, size_t(access.clippedBytes[lane])); });
}

Scope gfx9Scope(const isa::Instruction &instruction, bool isAtomic) {
  bool sc1 = instruction.has("sc1");
  if (isAtomic)
    return sc1 ? Scope::System : Scope::Device;
  bool sc0 = instruction.has("sc0");
  if (sc1)
    return sc0 ? Scope::System : Scope::Device;
  if (instruction.has("glc"))
    return Scope::Device;
  return sc0 ? Scope::Workgroup : Scope::None;
}

} // namespace

Scope scopeOf(Arch arch, const isa::Instruction &instruction) {
  bool isAtomic = instruction.mnemonic.find("_atomic_") != std::string::npos;
  if (isa::isGfx9(arch))
    return gfx9Scope(instruction, isAtomic);
  std::string_view scope = instruction.symbol("scope");
  if (scope == "SCOPE_SYS")
    return Scope::System;
  if (scope == "SCOPE_DEV")
    return Scope::Device;
  if (scope == "SCOPE_SE")
    return Scope::Cluster;
  return isAtomic ? Scope::Workgroup : Scope::None;
}

bool LaneAccess::liesWithin(uint64_t begin, uint64_t size) const {
  // Outside the range, one of the two distances is negative. This vectorises; comparing does not.
  uint64_t last = begin + size - bytes;
  uint64_t signs = 0;
  forEachLaneQuickly(
      lanes, [&](unsigned lane) { signs |= (address[lane] - begin) | (last - address[lane]); });
  return size >= bytes && signs >> 63 == 0;
}

void gatherStoreData(const Wave &wave, const Operand &source, DataFormat format, LaneData &buffer,
                     LaneAccess &access) {
  access.bytes = format.bytes;
  access.data = buffer.bytes();
  if (format.bytes < 4) {
    access.stride = format.bytes;
    unsigned shift = format.half == isa::Half::High ? 16 : 0;
    // Each write spills into the next lane's place, which is written after it.
    for (unsigned lane = 0; lane < wave.size; ++lane) {
      uint32_t value = wave.vgpr(source.index)[lane] >> shift;
      std::memcpy(access.dataOf(lane), &value, sizeof value);
    }
    return;
  }
  access.stride = format.bytes;
  unsigned dwords = format.bytes / 4;
  for (unsigned dword = 0; dword < dwords; ++dword) {
    const uint32_t *values = wave.vgpr(source.index + dword);
    for (size_t lane = 0, lanes = wave.size; lane < lanes; ++lane)
      buffer[lane * dwords + dword] = values[lane];
  }
}

void prepareLoad(const Wave &wave, InFlight &load, DataFormat format, LaneAccess &access) {
  access.bytes = format.bytes;
  access.stride = format.laneBytes();
  access.data = load.reserve(size_t(wave.size) * access.stride);
  std::memset(access.data, 0, size_t(wave.size) * access.stride);
  load.laneDwords = access.stride / 4;
}

void extendLoadedData(const Wave &wave, InFlight &load, DataFormat format) {
  if (format.bytes >= 4)
    return;
  unsigned unusedBits = 32 - 8 * format.bytes;
  for (unsigned lane = 0; lane < wave.size; ++lane) {
    uint32_t &value = load.data[lane];
    if (format.isSigned)
      value = uint32_t(int32_t(value << unusedBits) >> unusedBits);
    if (format.half != isa::Half::Whole)
      value = format.half == isa::Half::High ? value << 16 : value & 0xffff;
  }
  // With ECC, which all but gfx1201 have, the other half of the register is zeroed.
  if (format.half != isa::Half::Whole && wave.arch == Arch::Gfx1201)
    load.bits = format.half == isa::Half::High ? 0xffff0000 : 0xffff;
}

void copyLanesIn(const LaneAccess &access, uint64_t base) {
  std::byte *data = access.data;
  size_t stride = access.stride;
  forEachLaneCopy(access, [=, &access](unsigned lane, auto bytes) {
    std::memcpy(data + lane * stride, pointerTo(base + access.address[lane]), bytes);
  });
}

void copyLanesOut(const LaneAccess &access, uint64_t base) {
  const std::byte *data = access.data;
  size_t stride = access.stride;
  forEachLaneCopy(access, [=, &access](unsigned lane, auto bytes) {
    std::memcpy(pointerTo(base + access.address[lane]), data + lane * stride, bytes);
  });
}

void readLaneValues(const Wave &wave, unsigned firstRegister, unsigned bytes,
                    std::array<uint64_t, maxLanes> &values) {
  std::copy_n(wave.vgpr(firstRegister), wave.size, values.begin());
  if (bytes != 8)
    return;
  const uint32_t *high = wave.vgpr(firstRegister + 1);
  for (size_t lane = 0, lanes = wave.size; lane < lanes; ++lane)
    values[lane] |= uint64_t(high[lane]) << 32;
}

void addMemoryInstructions(InstructionSet &set) {
  addScalarMemoryInstructions(set);
  addVectorMemoryInstructions(set);
  addDsInstructions(set);
  addDsLaneInstructions(set);
}

} // namespace flyc::emu
