// Finds races, unwaited copies and reads of unwritten bytes in LDS.
#include "Emulator/Sanitizer/LdsShadow.h"

#include "Emulator/Core/Cluster.h"

#include <fmt/core.h>

#include <utility>

namespace flyc::emu {
namespace {

/// Enough for every wave to read each byte apart.
constexpr size_t mostLdsRecords = 1024;

[[noreturn]] void report(ResidentWave &wave, const Record &next, const Conflict &conflict,
                         uint64_t granule) {
  const Record &earlier = conflict.earlier;
  Site here = siteOf(wave, next.laneAt(conflict.byte));
  Site there = {wave.grid, here.cluster, earlier.wave, earlier.pc, earlier.laneAt(conflict.byte)};
  uint64_t address = granule + conflict.byte;
  auto queue = Queue(earlier.slot);
  const WaitQueue &theirs = wave.cluster->allWaves()[earlier.wave].queue(queue);

  if (earlier.wave == next.wave) {
    Fault fault = makeFault(
        here, Finding::UnwaitedResult,
        fmt::format("{} of LDS address {} before the copy that {}s it has been waited for",
                    nameOf(next.kind), address, nameOf(earlier.kind)));
    fault.text +=
        note(there, fmt::format("{} is needed for",
                                waitInstruction(wave.arch, queue, theirs.issued - earlier.time)));
    throw std::move(fault);
  }
  Fault fault = makeFault(here, Finding::DataRace,
                          fmt::format("{} of LDS address {} races with another wave's {}",
                                      nameOf(next.kind), address, nameOf(earlier.kind)));
  fault.text += note(there, "the other side is");
  fault.text +=
      "\n  note: the first of the two needs a wait, and then a barrier, before the second";
  throw std::move(fault);
}

void deferUninitializedRead(ResidentWave &wave, const Record &read, uint64_t granule,
                            uint16_t unwritten) {
  if (wave.cluster->deferredFault)
    return;
  unsigned byte = std::countr_zero(unwritten);
  wave.cluster->deferredFault =
      makeFault(siteOf(wave, read.laneAt(byte)), Finding::UninitializedRead,
                fmt::format("{} of LDS address {}, which nothing has written", nameOf(read.kind),
                            granule + byte));
}

} // namespace

void LdsShadow::clear() {
  flags.clear();
  footprints.clear();
  if (!std::exchange(usesGranules, false))
    return;
  for (const std::unique_ptr<Page> &page : pages)
    if (page)
      for (Granule &granule : *page)
        granule.clear();
}

Granule &LdsShadow::granuleAt(uint64_t address) {
  std::unique_ptr<Page> &page = pages[address / pageBytes];
  if (!page)
    page = std::make_unique<Page>();
  return (*page)[address % pageBytes / Granule::size];
}

void LdsShadow::switchToGranules() {
  usesGranules = true;
  auto replay = [&](uint64_t address, const Record &record, const std::byte *values) {
    granuleAt(address).add(record, values, TotalOrder(), mostLdsRecords);
  };
  for (const Access &access : footprints.history())
    for (const Run &run : access.runs)
      forEachGranule(access.stamp, run, access.data, replay);
}

void LdsShadow::check(ResidentWave &wave, const Access &access) {
  LdsOrder order(wave, access.stamp);
  if (access.runs.empty() || (!usesGranules && footprints.tryToAdd(access, order)))
    return;
  if (!usesGranules)
    switchToGranules();

  auto add = [&](uint64_t address, const Record &record, const std::byte *values) {
    Granule &granule = granuleAt(address);
    uint16_t unwritten = record.bytes & ~granule.written;
    if (record.kind != AccessKind::Write && unwritten != 0)
      deferUninitializedRead(wave, record, address, unwritten);
    if (std::optional<Conflict> conflict = granule.add(record, values, order, mostLdsRecords))
      report(wave, record, *conflict, address);
  };
  for (const Run &run : access.runs)
    forEachGranule(access.stamp, run, access.data, add);
}

} // namespace flyc::emu
