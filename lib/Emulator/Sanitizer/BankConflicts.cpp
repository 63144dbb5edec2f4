// LDS serves a wave in phases. Within one, different dwords of the same bank take a cycle each.
#include "Emulator/Sanitizer/BankConflicts.h"

#include "Emulator/Core/Cluster.h"

#include <algorithm>

namespace flyc::emu {
namespace {

struct Phases {
  unsigned banks;
  /// Those of the first 32 lanes. The other 32 follow in the same way.
  std::array<uint32_t, 4> lanes;
};

constexpr std::array<uint32_t, 4> whole = {0xffffffff};
constexpr std::array<uint32_t, 4> halves = {0x0000ffff, 0xffff0000};
constexpr std::array<uint32_t, 4> quarters = {0x000000ff, 0x0000ff00, 0x00ff0000, 0xff000000};
constexpr std::array<uint32_t, 4> crossedQuarters = {0x00f0000f, 0x000f00f0, 0xf0000f00,
                                                     0x0f00f000};
constexpr std::array<uint32_t, 4> crossedHalves = {0x0ff0f00f, 0xf00f0ff0};

/// Nobody has measured gfx12's, so a phase there is as many consecutive lanes as fill the banks.
Phases phasesOf(Arch arch, unsigned bytes, bool isWrite) {
  if (arch == Arch::Gfx1250)
    return {64, bytes <= 8 ? whole : halves};
  if (arch == Arch::Gfx950 && !isWrite && bytes != 12)
    return {64, bytes <= 8 ? whole : crossedHalves};
  if (bytes <= 8)
    return {32, bytes <= 4 ? whole : halves};
  return {32, isa::isGfx9(arch) && !isWrite ? crossedQuarters : quarters};
}

unsigned extraCycles(const LaneAccess &access, LaneMask lanes, unsigned banks) {
  unsigned dwords = (access.bytes + 3) / 4;
  // Most phases touch no bank twice, which a mask shows.
  uint64_t touched = 0;
  uint64_t touchedTwice = 0;
  forEachLane(lanes, [&](unsigned lane) {
    uint64_t own =
        std::rotl((uint64_t(1) << dwords) - 1, int(access.address[lane] / 4 & (banks - 1)));
    if (banks == 32)
      own = uint32_t(own | own >> 32);
    touchedTwice |= touched & own;
    touched |= own;
  });
  if (touchedTwice == 0)
    return 0;

  std::array<uint8_t, 64> counts{};
  std::array<std::array<uint32_t, 32>, 64> dwordsInBank;
  unsigned most = 0;
  forEachLane(lanes, [&](unsigned lane) {
    for (unsigned i = 0; i < dwords; ++i) {
      uint32_t dword = access.address[lane] / 4 + i;
      unsigned bank = dword & (banks - 1);
      uint32_t *end = dwordsInBank[bank].data() + counts[bank];
      if (std::find(dwordsInBank[bank].data(), end, dword) == end) {
        *end = dword;
        most = std::max<unsigned>(most, ++counts[bank]);
      }
    }
  });
  return most - 1;
}

} // namespace

LdsCycles ldsCyclesOf(const Wave &wave, const LaneAccess &access, bool isWrite) {
  Phases phases = phasesOf(wave.arch, access.bytes, isWrite);
  LdsCycles cycles;
  for (unsigned first = 0; first < wave.size; first += 32)
    for (uint32_t lanes : phases.lanes) {
      cycles.phases += lanes != 0;
      cycles.conflicts +=
          extraCycles(access, access.lanes & LaneMask(lanes) << first, phases.banks);
    }
  return cycles;
}

void countBankConflicts(ResidentWave &wave, const LaneAccess &access, bool isWrite) {
  if (unsigned cycles = ldsCyclesOf(wave, access, isWrite).conflicts)
    wave.cluster->statistics.bankConflicts[wave.current->pc] += cycles;
}

} // namespace flyc::emu
