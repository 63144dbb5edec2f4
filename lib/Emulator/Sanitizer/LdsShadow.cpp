// Finds races, unwaited copies and reads of unwritten bytes in LDS.
#include "Emulator/Sanitizer/LdsShadow.h"

#include "Emulator/Core/Cluster.h"

#include <fmt/core.h>

namespace flyc::emu {
namespace {

/// A snapshot of the accessing wave's clock, its own progress included.
class LdsOrder {
public:
  LdsOrder(const ResidentWave &wave, const Stamp &next)
      : others(wave.view->local.data()), self(next.wave), isAtomic(next.scope != Scope::None) {
    for (unsigned slot = 0; slot < queueCount; ++slot)
      own[slot] = wave.queue(Queue(slot)).retired;
    // A queue works in order, and LDS serves a wave's DS instructions before its later copies.
    own[next.slot] = own[size_t(Queue::Lds)] = UINT32_MAX;
  }

  bool precedes(const Record &earlier) const {
    return earlier.time <= (earlier.wave == self
                                ? own[earlier.slot]
                                : others[earlier.wave * slotsPerWave + earlier.slot]);
  }
  bool isAtomicWith(const Record &earlier) const {
    return isAtomic && earlier.scope != Scope::None;
  }

private:
  const uint32_t *others;
  std::array<uint32_t, queueCount> own{};
  unsigned self;
  bool isAtomic;
};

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
  for (const std::unique_ptr<Page> &page : pages)
    if (page)
      for (Granule &granule : *page)
        granule.clear();
}

void LdsShadow::check(ResidentWave &wave, const Access &access) {
  // Enough for every wave to read each byte apart.
  constexpr size_t mostRecords = 1024;
  LdsOrder order(wave, access.stamp);
  bool reads = access.stamp.kind != AccessKind::Write;
  for (const Run &run : access.runs) {
    forEachGranule(
        access.stamp, run, access.data,
        [&](uint64_t address, const Record &record, const std::byte *values) {
          std::unique_ptr<Page> &page = pages[address / pageBytes];
          if (!page)
            page = std::make_unique<Page>();
          Granule &granule = (*page)[address % pageBytes / Granule::size];
          if (uint16_t unwritten = record.bytes & ~granule.written; reads && unwritten != 0)
            deferUninitializedRead(wave, record, address, unwritten);
          if (std::optional<Conflict> conflict = granule.add(record, values, order, mostRecords))
            report(wave, record, *conflict, address);
        });
  }
}

} // namespace flyc::emu
