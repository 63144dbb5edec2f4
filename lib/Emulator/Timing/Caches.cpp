// Loads fetch whole lines through L1. Stores and atomics pass it, in sectors.
#include "Emulator/Timing/Caches.h"

#include "Emulator/Sanitizer/BankConflicts.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace flyc::emu::timing {

double RecentLines::touch(uint64_t line, double now) {
  Entry &entry = entries[line * 0x9e3779b97f4a7c15 >> shift];
  double age = entry.line == line ? now - entry.time : INFINITY;
  entry = {line, now};
  return age;
}

void TrafficObserver::begin(const Wave &issuer, const Site &executed, bool onlySharing) {
  wave = &issuer;
  site = &executed;
  sums = onlySharing ? &discarded : executed.traffic;
  ++sums->executions;
  ++instructions;
  lastGranule = 0;
}

void TrafficObserver::noteGlobal(const Allocation &allocation, const LaneAccess &access) {
  if (wantsOneLine()) {
    l1Clock += std::popcount(access.lanes) * access.bytes / double(lineBytes);
    return noteRange(allocation, access.address[std::countr_zero(access.lanes)], 1);
  }
  forEachRun(access, [&](unsigned lane, uint64_t bytes) {
    noteRange(allocation, access.address[lane], bytes);
  });
}

void TrafficObserver::noteGlobal(const Allocation &allocation, uint64_t address, uint64_t bytes) {
  if (!wantsOneLine() || lastGranule == 0)
    noteRange(allocation, address, wantsOneLine() ? 1 : bytes);
}

void TrafficObserver::noteRange(const Allocation &allocation, uint64_t address, uint64_t bytes) {
  bool isLoad = site->kind == Kind::Load || site->kind == Kind::ScalarLoad;
  bool isRemote = allocation.device >= 0 && allocation.device != device;
  bool isCached = !isRemote && !allocation.isUncached && !site->synchronizes;
  unsigned size = isLoad ? lineBytes : sectorBytes;
  if (beforeWrite && !isLoad)
    beforeWrite(address, bytes);
  sums->allocation = &allocation;
  sums->bytes += bytes;

  // Addresses vary from run to run, and estimates must not.
  uint64_t offset = address - allocation.begin;
  uint64_t key = (code.numberOf(allocation) * 2 + isLoad) << 40;
  uint64_t last = key + (offset + bytes - 1) / size;
  for (uint64_t granule = key + offset / size; granule <= last; ++granule) {
    if (granule == lastGranule || current.touch(granule, instructions) == 0)
      continue;
    bool isFirst = std::exchange(lastGranule, granule) == 0;
    sums->lines += double(size) / lineBytes;
    if (isLoad && isCached && l1.touch(granule, l1Clock) < l1Lines)
      continue;
    ++l1Clock;
    sums->l2Bytes += size;
    sums->remoteBytes += isRemote ? size : 0;
    if (caches && (isFirst || !caches->followsFirstLines))
      noteRequest(granule, size, isCached);
  }
}

void TrafficObserver::noteRequest(uint64_t granule, unsigned bytes, bool isCached) {
  Traffic &traffic = *site->traffic;
  traffic.askedBytes += bytes;
  if (isCached && caches->l2[die].touch(granule, caches->now) <= caches->l2Lifetime)
    return;
  traffic.fetchedBytes += bytes;
  if (caches->last.touch(granule, caches->now) > caches->lastLifetime)
    traffic.missedBytes += bytes;
  traffic.memoryShare = traffic.missedBytes / traffic.fetchedBytes;
}

void TrafficObserver::noteLds(const LaneAccess &access, bool isWrite) {
  if (sums == &discarded)
    return;
  LdsCycles cycles = ldsCyclesOf(*wave, access, isWrite);
  sums->ldsCycles += cycles.phases + cycles.conflicts;
  sums->conflictCycles += cycles.conflicts;
}

void price(Site &site, const Parameters &parameters) {
  const Traffic &traffic = *site.traffic;
  const Step &step = *site.step;
  Cost &cost = site.cost = {};
  if (site.kind == Kind::Lds) {
    // Atomics and permutes are not observed, and take one pass over the lanes.
    cost.ldsCycles = std::max(traffic.mean(traffic.ldsCycles), step.waveSize / 32.0);
    cost.conflictCycles = traffic.mean(traffic.conflictCycles);
    cost.latency = parameters.ldsLatencyCycles;
    return;
  }

  double missCycles = parameters.missNanoseconds * parameters.gigahertz;
  if (site.kind == Kind::Fence) {
    // A write-back has to reach the fabric. An invalidation is local.
    bool writesBack = step.instruction->mnemonic.find("wb") != std::string::npos;
    cost.latency = parameters.l2LatencyCycles + (writesBack ? missCycles : 0);
    return;
  }

  // A WGP of gfx12 has two L1 caches, each of them twice as wide as gfx9's.
  double width = isa::isGfx9(step.arch) ? 1 : 4;
  double bytes = traffic.mean(traffic.bytes);
  double l2Bytes = traffic.mean(traffic.l2Bytes);
  double remoteBytes = traffic.mean(traffic.remoteBytes);
  if (step.instruction->mnemonic.starts_with("scratch_"))
    l2Bytes = bytes = 4.0 * step.waveSize * std::max(step.dst[0].dwords, step.src[1].dwords);
  // Scratch stays in L2, and a scalar load that touches no allocation reads the arguments.
  double missShare = traffic.allocation ? traffic.missShare() : 0;

  constexpr double l1BytesPerCycle = 64;
  constexpr double leastL1Cycles = 4;
  cost.l1Cycles = std::max({leastL1Cycles, bytes / l1BytesPerCycle, traffic.mean(traffic.lines),
                            l2Bytes / parameters.l2BytesPerCycle}) /
                  width;
  cost.ldsCycles = site.usesLds ? bytes / (step.arch == Arch::Gfx942 ? 128 : 256) : 0;
  cost.l2Bytes = l2Bytes / width;
  cost.fabricBytes = l2Bytes * missShare;
  cost.memoryBytes = cost.fabricBytes * traffic.memoryShare;
  cost.atomicBytes = site.kind == Kind::Atomic ? l2Bytes : 0;
  cost.linkBytes = remoteBytes;

  // An instruction is as late as its latest line.
  double passesL1 = traffic.allocation ? std::min(1.0, l2Bytes / sectorBytes) : 1;
  double missed = std::pow(missShare, parameters.sharedMissExponent);
  if (site.kind == Kind::Atomic)
    missed = 1;
  else if (site.kind == Kind::Store && !site.synchronizes)
    missed = 0;
  cost.isStore = site.kind == Kind::Store;
  cost.missed = passesL1 * missed;
  cost.latency = parameters.l2LatencyCycles * (1 + passesL1) / 2 + cost.missed * missCycles;
  if (remoteBytes > 0)
    cost.latency += linkNanoseconds * parameters.gigahertz * remoteBytes / l2Bytes;
}

} // namespace flyc::emu::timing
