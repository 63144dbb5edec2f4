// What the memory instructions share: one access by each lane, and the spaces that it can go to.
#pragma once

#include "Emulator/Core/InstructionSet.h"
#include "Emulator/Core/ResidentWave.h"
#include "Emulator/Memory/Atomics.h"

namespace flyc::emu {

/// Flat addresses in these windows are LDS and scratch addresses. No host address is as high.
constexpr uint64_t sharedAperture = uint64_t(1) << 60;
constexpr uint64_t privateAperture = uint64_t(1) << 61;

/// From the cache-policy bits. An atomic has some scope whatever they say.
Scope scopeOf(Arch arch, const isa::Instruction &instruction);

/// How a load or store maps memory to registers, from the end of its mnemonic.
struct DataFormat {
  /// Bytes a lane: 1, 2, 4, 8, 12 or 16.
  uint8_t bytes = 4;
  bool isSigned = false;
  /// For the d16 forms, which move one half of a register.
  isa::Half half = isa::Half::Whole;

  /// The distance between lanes in InFlight::data.
  unsigned laneBytes() const { return bytes <= 4 ? 4 : bytes == 8 ? 8 : 16; }
};

struct LaneAccess {
  LaneMask lanes = 0;
  /// Bytes a lane, except in the `clipped` lanes, where a descriptor lets only some through.
  unsigned bytes = 0;
  LaneMask clipped = 0;
  /// Where the lanes' data is: lane `l` has `data + l * stride`.
  std::byte *data = nullptr;
  unsigned stride = 0;
  Scope scope = Scope::None;
  /// The operation that it belongs to is the newest of this queue.
  Queue queue = Queue::Vector;
  std::array<uint8_t, maxLanes> clippedBytes;
  alignas(64) std::array<uint64_t, maxLanes> address;

  unsigned bytesOf(unsigned lane) const { return clipped >> lane & 1 ? clippedBytes[lane] : bytes; }
  std::byte *dataOf(unsigned lane) const { return data + size_t(lane) * stride; }
  /// Whether all `bytes` of every lane are among the `size` from `begin` on.
  bool liesWithin(uint64_t begin, uint64_t size) const;
};

/// Hears of a wave's accesses, for the timing model.
class AccessObserver {
public:
  virtual ~AccessObserver() = default;
  /// Some of the bytes that the current instruction moves to or from global memory.
  virtual void noteGlobal(const Allocation &allocation, const LaneAccess &access) = 0;
  virtual void noteGlobal(const Allocation &allocation, uint64_t address, uint64_t bytes) = 0;
  virtual void noteLds(const LaneAccess &access, bool isWrite) = 0;
};

/// Calls `visit(firstLane, bytes)` for each run of lanes whose addresses and data both adjoin.
template <typename Visit>
void forEachRun(const LaneAccess &access, Visit visit) {
  LaneMask joinable = access.stride == access.bytes ? access.lanes & ~access.clipped : 0;
  LaneMask adjoining = 0;
  if (joinable != 0)
    for (unsigned lane = 63 - std::countl_zero(joinable); lane > 0; --lane)
      adjoining = (adjoining | (access.address[lane] == access.address[lane - 1] + access.bytes))
                  << 1;
  // The lanes that continue the run of the lane before.
  LaneMask continuing = adjoining & joinable & joinable << 1;
  forEachLane(access.lanes & ~continuing, [&](unsigned first) {
    visit(first, access.bytesOf(first) * (1 + std::countr_one(continuing >> first >> 1)));
  });
}

/// Room for the data of a store, lane after lane.
struct alignas(64) LaneData : std::array<uint32_t, size_t(4) * maxLanes> {
  std::byte *bytes() { return reinterpret_cast<std::byte *>(data()); }
};

/// Copies the registers of a store into `buffer`, and points `access` at them.
void gatherStoreData(const Wave &wave, const Operand &source, DataFormat format, LaneData &buffer,
                     LaneAccess &access);
/// Points `access` at zeroed room in `load`.
void prepareLoad(const Wave &wave, InFlight &load, DataFormat format, LaneAccess &access);
/// Extends loaded bytes and shorts to what goes in the register.
void extendLoadedData(const Wave &wave, InFlight &load, DataFormat format);

/// Copies between each lane's data and `base + address`. The caller has checked the addresses.
void copyLanesIn(const LaneAccess &access, uint64_t base);
void copyLanesOut(const LaneAccess &access, uint64_t base);

/// A read-modify-write in each lane. Each lane's data is replaced by the old value.
struct LaneUpdate {
  AtomicOperation operation;
  std::array<uint64_t, maxLanes> operand;
  /// The value to compare with, or the like.
  std::array<uint64_t, maxLanes> secondOperand;
  /// The operation that returns the old values, or null.
  InFlight *result = nullptr;
};

/// The 32 or 64 bits in each lane of a register or pair.
void readLaneValues(const Wave &wave, unsigned firstRegister, unsigned bytes,
                    std::array<uint64_t, maxLanes> &values);

// Global memory. An access outside the kernel's buffers faults, with the sanitizers on or off.
void loadGlobal(ResidentWave &wave, const LaneAccess &access, InFlight &load);
void storeGlobal(ResidentWave &wave, const LaneAccess &access);
void updateGlobal(ResidentWave &wave, const LaneAccess &access, const LaneUpdate &update);
/// Checks and counts one range, as those do for each lane.
void admitGlobalRange(ResidentWave &wave, uint64_t address, uint64_t bytes, bool isWrite,
                      std::optional<unsigned> lane);

// LDS. Out of bounds, these drop lanes from `access` as hardware does, unless sanitizing.
void loadLds(ResidentWave &wave, LaneAccess &access, InFlight &load);
void storeLds(ResidentWave &wave, LaneAccess &access);
/// The data, which must be `load`'s own, reaches LDS when `load` finishes.
void storeLdsLater(ResidentWave &wave, LaneAccess &access, InFlight &load);
void updateLds(ResidentWave &wave, LaneAccess &access, const LaneUpdate &update);
/// Whether the range is within the workgroup's LDS. If not, that is a finding when sanitizing.
bool admitLdsRange(ResidentWave &wave, uint64_t address, uint64_t bytes,
                   std::optional<unsigned> lane);
/// One arrival on a gfx1250 barrier object.
void arriveOnLdsBarrier(ResidentWave &wave, uint32_t address);

// Scratch, where each lane has its own address space.
void loadScratch(ResidentWave &wave, const LaneAccess &access);
void storeScratch(ResidentWave &wave, const LaneAccess &access);

void addScalarMemoryInstructions(InstructionSet &set);
void addVectorMemoryInstructions(InstructionSet &set);
void addDsInstructions(InstructionSet &set);
void addDsLaneInstructions(InstructionSet &set);

} // namespace flyc::emu
